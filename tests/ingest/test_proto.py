import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent

PRINT_DESCRIPTORS = """
import com.google.devtools.build.lib.buildeventstream.BuildEventStreamProtos;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.FileDescriptor;

public class Print {
  static void add(FileDescriptor file, FileDescriptorSet.Builder set) {
    for (FileDescriptor dependency : file.getDependencies()) add(dependency, set);
    if (!set.getFileList().contains(file.toProto())) set.addFile(file.toProto());
  }

  public static void main(String[] arguments) throws Exception {
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    add(BuildEventStreamProtos.getDescriptor(), set);
    set.build().writeTo(System.out);
    System.out.flush();
  }
}
"""


def bazels_own_event(workspace):
    info = dict(
        line.split(": ", 1) for line in workspace.bazel("info", "install_base", "java-home").stdout.splitlines()
    )
    # The runtime inside an official release has no compiler.
    jdks = [str(Path(info["java-home"], "bin")), None]
    javac = next(filter(None, (shutil.which("javac", path=path) for path in jdks)), None)
    if javac is None:
        pytest.skip("reading Bazel's descriptors needs a JDK")
    source = workspace.write("Print.java", PRINT_DESCRIPTORS)
    java = [Path(javac).with_name("java"), "-XX:TieredStopAtLevel=1", "-cp", f"{info['install_base']}/A-server.jar"]
    printed = subprocess.run([*java, source], stdout=subprocess.PIPE, check=True).stdout
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(printed).file:
        pool.Add(file)
    return pool.FindMessageTypeByName("build_event_stream.BuildEvent")


def mismatches(ours, theirs):
    def shape(field):
        return field and (field.number, field.type, field.is_repeated, field.json_name)

    for field in ours.fields:
        other = theirs.fields_by_name.get(field.name)
        # Fields that exclude each other for us must do so for Bazel.
        if shape(field) != shape(other) or (field.containing_oneof and not other.containing_oneof):
            yield field.full_name
        elif field.message_type:
            yield from mismatches(field.message_type, other.message_type)
        elif field.enum_type:
            known = {(value.name, value.number) for value in other.enum_type.values}
            yield from (value.name for value in field.enum_type.values if (value.name, value.number) not in known)


@pytest.mark.parametrize("fixture", ["workspace", "oldest_workspace"])
def test_our_messages_are_a_subset_of_bazels(request, bazel, fixture):
    assert list(mismatches(BuildEvent.DESCRIPTOR, bazels_own_event(request.getfixturevalue(fixture)))) == []
