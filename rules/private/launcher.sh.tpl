#!/bin/sh
set -eu

# Another program's runfiles may be in the environment, so those beside this file come first.
for runfiles in "$0.runfiles" "${RUNFILES_DIR:-}" "${TEST_SRCDIR:-}" ""; do
  if [ -e "$runfiles/"%{main} ]; then break; fi
done
if [ -z "$runfiles" ]; then
  echo "$0: cannot find its runfiles; start it with bazel run" >&2
  exit 3
fi

if %{runs_a_set} && [ -n "${BAZEL_TEST:-}" ] && [ -z "${BUILD_WORKSPACE_DIRECTORY:-}" ]; then
  for word in "$@"; do
    case $word in -h | --help | --)
      echo "--test_arg=$word would not reach the members: a set takes only the flags of testset run" >&2
      exit 2
    esac
  done
  # The members' environment starts from this one, before we or Python add to it. It goes to our standard input,
  # through a file that has lost its name by then, so that nothing is left however we end.
  exec 3>"$TEST_TMPDIR/environment" <"$TEST_TMPDIR/environment"
  rm "$TEST_TMPDIR/environment"
  env -0 >&3
  exec 3>&-
  export TESTSET_STARTED_AS="$0"
  # There is no workspace: a copy of its config stands in, and relative paths lead to the test's outputs.
  export BUILD_WORKSPACE_DIRECTORY="$runfiles/_test_set/workspace"
  export BUILD_WORKING_DIRECTORY="$TEST_UNDECLARED_OUTPUTS_DIR"
  export XDG_CACHE_HOME="$TEST_UNDECLARED_OUTPUTS_DIR" PYTHONDONTWRITEBYTECODE=1
  set -- %{test_arguments} --runner=local --no-record --junit="$XML_OUTPUT_FILE" "$@"
else
  set -- %{run_arguments} "$@"
fi
exec "$runfiles/"%{python} "$runfiles/"%{main} "$@"
