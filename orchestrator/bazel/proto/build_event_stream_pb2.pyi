import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TestSize(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNKNOWN: _ClassVar[TestSize]
    SMALL: _ClassVar[TestSize]
    MEDIUM: _ClassVar[TestSize]
    LARGE: _ClassVar[TestSize]
    ENORMOUS: _ClassVar[TestSize]

class TestStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NO_STATUS: _ClassVar[TestStatus]
    PASSED: _ClassVar[TestStatus]
    FLAKY: _ClassVar[TestStatus]
    TIMEOUT: _ClassVar[TestStatus]
    FAILED: _ClassVar[TestStatus]
    INCOMPLETE: _ClassVar[TestStatus]
    REMOTE_FAILURE: _ClassVar[TestStatus]
    FAILED_TO_BUILD: _ClassVar[TestStatus]
    TOOL_HALTED_BEFORE_TESTING: _ClassVar[TestStatus]
UNKNOWN: TestSize
SMALL: TestSize
MEDIUM: TestSize
LARGE: TestSize
ENORMOUS: TestSize
NO_STATUS: TestStatus
PASSED: TestStatus
FLAKY: TestStatus
TIMEOUT: TestStatus
FAILED: TestStatus
INCOMPLETE: TestStatus
REMOTE_FAILURE: TestStatus
FAILED_TO_BUILD: TestStatus
TOOL_HALTED_BEFORE_TESTING: TestStatus

class BuildEventId(_message.Message):
    __slots__ = ("pattern", "target_completed", "action_completed", "test_summary", "test_result", "pattern_skipped", "target_configured", "unconfigured_label", "configured_label")
    class PatternExpandedId(_message.Message):
        __slots__ = ("pattern",)
        PATTERN_FIELD_NUMBER: _ClassVar[int]
        pattern: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, pattern: _Optional[_Iterable[str]] = ...) -> None: ...
    class ConfigurationId(_message.Message):
        __slots__ = ("id",)
        ID_FIELD_NUMBER: _ClassVar[int]
        id: str
        def __init__(self, id: _Optional[str] = ...) -> None: ...
    class TargetConfiguredId(_message.Message):
        __slots__ = ("label", "aspect")
        LABEL_FIELD_NUMBER: _ClassVar[int]
        ASPECT_FIELD_NUMBER: _ClassVar[int]
        label: str
        aspect: str
        def __init__(self, label: _Optional[str] = ..., aspect: _Optional[str] = ...) -> None: ...
    class TargetCompletedId(_message.Message):
        __slots__ = ("label", "aspect")
        LABEL_FIELD_NUMBER: _ClassVar[int]
        ASPECT_FIELD_NUMBER: _ClassVar[int]
        label: str
        aspect: str
        def __init__(self, label: _Optional[str] = ..., aspect: _Optional[str] = ...) -> None: ...
    class ActionCompletedId(_message.Message):
        __slots__ = ("primary_output", "label")
        PRIMARY_OUTPUT_FIELD_NUMBER: _ClassVar[int]
        LABEL_FIELD_NUMBER: _ClassVar[int]
        primary_output: str
        label: str
        def __init__(self, primary_output: _Optional[str] = ..., label: _Optional[str] = ...) -> None: ...
    class UnconfiguredLabelId(_message.Message):
        __slots__ = ("label",)
        LABEL_FIELD_NUMBER: _ClassVar[int]
        label: str
        def __init__(self, label: _Optional[str] = ...) -> None: ...
    class ConfiguredLabelId(_message.Message):
        __slots__ = ("label",)
        LABEL_FIELD_NUMBER: _ClassVar[int]
        label: str
        def __init__(self, label: _Optional[str] = ...) -> None: ...
    class TestResultId(_message.Message):
        __slots__ = ("label", "run", "shard", "attempt", "configuration")
        LABEL_FIELD_NUMBER: _ClassVar[int]
        RUN_FIELD_NUMBER: _ClassVar[int]
        SHARD_FIELD_NUMBER: _ClassVar[int]
        ATTEMPT_FIELD_NUMBER: _ClassVar[int]
        CONFIGURATION_FIELD_NUMBER: _ClassVar[int]
        label: str
        run: int
        shard: int
        attempt: int
        configuration: BuildEventId.ConfigurationId
        def __init__(self, label: _Optional[str] = ..., run: _Optional[int] = ..., shard: _Optional[int] = ..., attempt: _Optional[int] = ..., configuration: _Optional[_Union[BuildEventId.ConfigurationId, _Mapping]] = ...) -> None: ...
    class TestSummaryId(_message.Message):
        __slots__ = ("label",)
        LABEL_FIELD_NUMBER: _ClassVar[int]
        label: str
        def __init__(self, label: _Optional[str] = ...) -> None: ...
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    TARGET_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    ACTION_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    TEST_SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TEST_RESULT_FIELD_NUMBER: _ClassVar[int]
    PATTERN_SKIPPED_FIELD_NUMBER: _ClassVar[int]
    TARGET_CONFIGURED_FIELD_NUMBER: _ClassVar[int]
    UNCONFIGURED_LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIGURED_LABEL_FIELD_NUMBER: _ClassVar[int]
    pattern: BuildEventId.PatternExpandedId
    target_completed: BuildEventId.TargetCompletedId
    action_completed: BuildEventId.ActionCompletedId
    test_summary: BuildEventId.TestSummaryId
    test_result: BuildEventId.TestResultId
    pattern_skipped: BuildEventId.PatternExpandedId
    target_configured: BuildEventId.TargetConfiguredId
    unconfigured_label: BuildEventId.UnconfiguredLabelId
    configured_label: BuildEventId.ConfiguredLabelId
    def __init__(self, pattern: _Optional[_Union[BuildEventId.PatternExpandedId, _Mapping]] = ..., target_completed: _Optional[_Union[BuildEventId.TargetCompletedId, _Mapping]] = ..., action_completed: _Optional[_Union[BuildEventId.ActionCompletedId, _Mapping]] = ..., test_summary: _Optional[_Union[BuildEventId.TestSummaryId, _Mapping]] = ..., test_result: _Optional[_Union[BuildEventId.TestResultId, _Mapping]] = ..., pattern_skipped: _Optional[_Union[BuildEventId.PatternExpandedId, _Mapping]] = ..., target_configured: _Optional[_Union[BuildEventId.TargetConfiguredId, _Mapping]] = ..., unconfigured_label: _Optional[_Union[BuildEventId.UnconfiguredLabelId, _Mapping]] = ..., configured_label: _Optional[_Union[BuildEventId.ConfiguredLabelId, _Mapping]] = ...) -> None: ...

class BuildEvent(_message.Message):
    __slots__ = ("id", "children", "last_message", "progress", "aborted", "started", "expanded", "action", "completed", "test_summary", "test_result", "options_parsed", "finished", "workspace_status", "configuration", "configured", "structured_command_line", "build_metadata")
    ID_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    LAST_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ABORTED_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    EXPANDED_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    COMPLETED_FIELD_NUMBER: _ClassVar[int]
    TEST_SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TEST_RESULT_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_PARSED_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_STATUS_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_FIELD_NUMBER: _ClassVar[int]
    CONFIGURED_FIELD_NUMBER: _ClassVar[int]
    STRUCTURED_COMMAND_LINE_FIELD_NUMBER: _ClassVar[int]
    BUILD_METADATA_FIELD_NUMBER: _ClassVar[int]
    id: BuildEventId
    children: _containers.RepeatedCompositeFieldContainer[BuildEventId]
    last_message: bool
    progress: Progress
    aborted: Aborted
    started: BuildStarted
    expanded: PatternExpanded
    action: ActionExecuted
    completed: TargetComplete
    test_summary: TestSummary
    test_result: TestResult
    options_parsed: OptionsParsed
    finished: BuildFinished
    workspace_status: WorkspaceStatus
    configuration: Configuration
    configured: TargetConfigured
    structured_command_line: CommandLine
    build_metadata: BuildMetadata
    def __init__(self, id: _Optional[_Union[BuildEventId, _Mapping]] = ..., children: _Optional[_Iterable[_Union[BuildEventId, _Mapping]]] = ..., last_message: bool = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., aborted: _Optional[_Union[Aborted, _Mapping]] = ..., started: _Optional[_Union[BuildStarted, _Mapping]] = ..., expanded: _Optional[_Union[PatternExpanded, _Mapping]] = ..., action: _Optional[_Union[ActionExecuted, _Mapping]] = ..., completed: _Optional[_Union[TargetComplete, _Mapping]] = ..., test_summary: _Optional[_Union[TestSummary, _Mapping]] = ..., test_result: _Optional[_Union[TestResult, _Mapping]] = ..., options_parsed: _Optional[_Union[OptionsParsed, _Mapping]] = ..., finished: _Optional[_Union[BuildFinished, _Mapping]] = ..., workspace_status: _Optional[_Union[WorkspaceStatus, _Mapping]] = ..., configuration: _Optional[_Union[Configuration, _Mapping]] = ..., configured: _Optional[_Union[TargetConfigured, _Mapping]] = ..., structured_command_line: _Optional[_Union[CommandLine, _Mapping]] = ..., build_metadata: _Optional[_Union[BuildMetadata, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("stderr",)
    STDERR_FIELD_NUMBER: _ClassVar[int]
    stderr: str
    def __init__(self, stderr: _Optional[str] = ...) -> None: ...

class Aborted(_message.Message):
    __slots__ = ("reason", "description")
    class AbortReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[Aborted.AbortReason]
        USER_INTERRUPTED: _ClassVar[Aborted.AbortReason]
        TIME_OUT: _ClassVar[Aborted.AbortReason]
        REMOTE_ENVIRONMENT_FAILURE: _ClassVar[Aborted.AbortReason]
        INTERNAL: _ClassVar[Aborted.AbortReason]
        LOADING_FAILURE: _ClassVar[Aborted.AbortReason]
        ANALYSIS_FAILURE: _ClassVar[Aborted.AbortReason]
        SKIPPED: _ClassVar[Aborted.AbortReason]
        NO_ANALYZE: _ClassVar[Aborted.AbortReason]
        NO_BUILD: _ClassVar[Aborted.AbortReason]
        INCOMPLETE: _ClassVar[Aborted.AbortReason]
        OUT_OF_MEMORY: _ClassVar[Aborted.AbortReason]
    UNKNOWN: Aborted.AbortReason
    USER_INTERRUPTED: Aborted.AbortReason
    TIME_OUT: Aborted.AbortReason
    REMOTE_ENVIRONMENT_FAILURE: Aborted.AbortReason
    INTERNAL: Aborted.AbortReason
    LOADING_FAILURE: Aborted.AbortReason
    ANALYSIS_FAILURE: Aborted.AbortReason
    SKIPPED: Aborted.AbortReason
    NO_ANALYZE: Aborted.AbortReason
    NO_BUILD: Aborted.AbortReason
    INCOMPLETE: Aborted.AbortReason
    OUT_OF_MEMORY: Aborted.AbortReason
    REASON_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    reason: Aborted.AbortReason
    description: str
    def __init__(self, reason: _Optional[_Union[Aborted.AbortReason, str]] = ..., description: _Optional[str] = ...) -> None: ...

class BuildStarted(_message.Message):
    __slots__ = ("uuid", "start_time_millis", "build_tool_version", "command", "workspace_directory", "server_pid", "start_time")
    UUID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_MILLIS_FIELD_NUMBER: _ClassVar[int]
    BUILD_TOOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    SERVER_PID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    uuid: str
    start_time_millis: int
    build_tool_version: str
    command: str
    workspace_directory: str
    server_pid: int
    start_time: _timestamp_pb2.Timestamp
    def __init__(self, uuid: _Optional[str] = ..., start_time_millis: _Optional[int] = ..., build_tool_version: _Optional[str] = ..., command: _Optional[str] = ..., workspace_directory: _Optional[str] = ..., server_pid: _Optional[int] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class OptionsParsed(_message.Message):
    __slots__ = ("cmd_line", "explicit_cmd_line")
    CMD_LINE_FIELD_NUMBER: _ClassVar[int]
    EXPLICIT_CMD_LINE_FIELD_NUMBER: _ClassVar[int]
    cmd_line: _containers.RepeatedScalarFieldContainer[str]
    explicit_cmd_line: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, cmd_line: _Optional[_Iterable[str]] = ..., explicit_cmd_line: _Optional[_Iterable[str]] = ...) -> None: ...

class Option(_message.Message):
    __slots__ = ("option_name", "option_value")
    OPTION_NAME_FIELD_NUMBER: _ClassVar[int]
    OPTION_VALUE_FIELD_NUMBER: _ClassVar[int]
    option_name: str
    option_value: str
    def __init__(self, option_name: _Optional[str] = ..., option_value: _Optional[str] = ...) -> None: ...

class OptionList(_message.Message):
    __slots__ = ("option",)
    OPTION_FIELD_NUMBER: _ClassVar[int]
    option: _containers.RepeatedCompositeFieldContainer[Option]
    def __init__(self, option: _Optional[_Iterable[_Union[Option, _Mapping]]] = ...) -> None: ...

class CommandLineSection(_message.Message):
    __slots__ = ("option_list",)
    OPTION_LIST_FIELD_NUMBER: _ClassVar[int]
    option_list: OptionList
    def __init__(self, option_list: _Optional[_Union[OptionList, _Mapping]] = ...) -> None: ...

class CommandLine(_message.Message):
    __slots__ = ("command_line_label", "sections")
    COMMAND_LINE_LABEL_FIELD_NUMBER: _ClassVar[int]
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    command_line_label: str
    sections: _containers.RepeatedCompositeFieldContainer[CommandLineSection]
    def __init__(self, command_line_label: _Optional[str] = ..., sections: _Optional[_Iterable[_Union[CommandLineSection, _Mapping]]] = ...) -> None: ...

class Configuration(_message.Message):
    __slots__ = ("cpu", "is_tool")
    CPU_FIELD_NUMBER: _ClassVar[int]
    IS_TOOL_FIELD_NUMBER: _ClassVar[int]
    cpu: str
    is_tool: bool
    def __init__(self, cpu: _Optional[str] = ..., is_tool: bool = ...) -> None: ...

class WorkspaceStatus(_message.Message):
    __slots__ = ("item",)
    class Item(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ITEM_FIELD_NUMBER: _ClassVar[int]
    item: _containers.RepeatedCompositeFieldContainer[WorkspaceStatus.Item]
    def __init__(self, item: _Optional[_Iterable[_Union[WorkspaceStatus.Item, _Mapping]]] = ...) -> None: ...

class BuildMetadata(_message.Message):
    __slots__ = ("metadata",)
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    METADATA_FIELD_NUMBER: _ClassVar[int]
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PatternExpanded(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TargetConfigured(_message.Message):
    __slots__ = ("target_kind", "test_size", "tag")
    TARGET_KIND_FIELD_NUMBER: _ClassVar[int]
    TEST_SIZE_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    target_kind: str
    test_size: TestSize
    tag: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, target_kind: _Optional[str] = ..., test_size: _Optional[_Union[TestSize, str]] = ..., tag: _Optional[_Iterable[str]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("name", "uri")
    NAME_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    name: str
    uri: str
    def __init__(self, name: _Optional[str] = ..., uri: _Optional[str] = ...) -> None: ...

class Spawn(_message.Message):
    __slots__ = ("code",)
    class Code(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        SPAWN_UNKNOWN: _ClassVar[Spawn.Code]
        NON_ZERO_EXIT: _ClassVar[Spawn.Code]
        TIMEOUT: _ClassVar[Spawn.Code]
        OUT_OF_MEMORY: _ClassVar[Spawn.Code]
        EXECUTION_FAILED: _ClassVar[Spawn.Code]
        REMOTE_CACHE_FAILED: _ClassVar[Spawn.Code]
        EXEC_IO_EXCEPTION: _ClassVar[Spawn.Code]
        UNSPECIFIED_EXECUTION_FAILURE: _ClassVar[Spawn.Code]
        REMOTE_CACHE_EVICTED: _ClassVar[Spawn.Code]
    SPAWN_UNKNOWN: Spawn.Code
    NON_ZERO_EXIT: Spawn.Code
    TIMEOUT: Spawn.Code
    OUT_OF_MEMORY: Spawn.Code
    EXECUTION_FAILED: Spawn.Code
    REMOTE_CACHE_FAILED: Spawn.Code
    EXEC_IO_EXCEPTION: Spawn.Code
    UNSPECIFIED_EXECUTION_FAILURE: Spawn.Code
    REMOTE_CACHE_EVICTED: Spawn.Code
    CODE_FIELD_NUMBER: _ClassVar[int]
    code: Spawn.Code
    def __init__(self, code: _Optional[_Union[Spawn.Code, str]] = ...) -> None: ...

class FailureDetail(_message.Message):
    __slots__ = ("message", "spawn")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SPAWN_FIELD_NUMBER: _ClassVar[int]
    message: str
    spawn: Spawn
    def __init__(self, message: _Optional[str] = ..., spawn: _Optional[_Union[Spawn, _Mapping]] = ...) -> None: ...

class ActionExecuted(_message.Message):
    __slots__ = ("success", "stderr")
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    success: bool
    stderr: File
    def __init__(self, success: bool = ..., stderr: _Optional[_Union[File, _Mapping]] = ...) -> None: ...

class TargetComplete(_message.Message):
    __slots__ = ("success", "failure_detail")
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_DETAIL_FIELD_NUMBER: _ClassVar[int]
    success: bool
    failure_detail: FailureDetail
    def __init__(self, success: bool = ..., failure_detail: _Optional[_Union[FailureDetail, _Mapping]] = ...) -> None: ...

class TestResult(_message.Message):
    __slots__ = ("test_action_output", "test_attempt_duration_millis", "cached_locally", "status", "test_attempt_start_millis_epoch", "execution_info", "test_attempt_start", "test_attempt_duration")
    class ExecutionInfo(_message.Message):
        __slots__ = ("cached_remotely", "exit_code")
        CACHED_REMOTELY_FIELD_NUMBER: _ClassVar[int]
        EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
        cached_remotely: bool
        exit_code: int
        def __init__(self, cached_remotely: bool = ..., exit_code: _Optional[int] = ...) -> None: ...
    TEST_ACTION_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TEST_ATTEMPT_DURATION_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CACHED_LOCALLY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TEST_ATTEMPT_START_MILLIS_EPOCH_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_INFO_FIELD_NUMBER: _ClassVar[int]
    TEST_ATTEMPT_START_FIELD_NUMBER: _ClassVar[int]
    TEST_ATTEMPT_DURATION_FIELD_NUMBER: _ClassVar[int]
    test_action_output: _containers.RepeatedCompositeFieldContainer[File]
    test_attempt_duration_millis: int
    cached_locally: bool
    status: TestStatus
    test_attempt_start_millis_epoch: int
    execution_info: TestResult.ExecutionInfo
    test_attempt_start: _timestamp_pb2.Timestamp
    test_attempt_duration: _duration_pb2.Duration
    def __init__(self, test_action_output: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., test_attempt_duration_millis: _Optional[int] = ..., cached_locally: bool = ..., status: _Optional[_Union[TestStatus, str]] = ..., test_attempt_start_millis_epoch: _Optional[int] = ..., execution_info: _Optional[_Union[TestResult.ExecutionInfo, _Mapping]] = ..., test_attempt_start: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., test_attempt_duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class TestSummary(_message.Message):
    __slots__ = ("overall_status", "run_count")
    OVERALL_STATUS_FIELD_NUMBER: _ClassVar[int]
    RUN_COUNT_FIELD_NUMBER: _ClassVar[int]
    overall_status: TestStatus
    run_count: int
    def __init__(self, overall_status: _Optional[_Union[TestStatus, str]] = ..., run_count: _Optional[int] = ...) -> None: ...

class BuildFinished(_message.Message):
    __slots__ = ("overall_success", "finish_time_millis", "exit_code", "failure_detail")
    class ExitCode(_message.Message):
        __slots__ = ("name", "code")
        NAME_FIELD_NUMBER: _ClassVar[int]
        CODE_FIELD_NUMBER: _ClassVar[int]
        name: str
        code: int
        def __init__(self, name: _Optional[str] = ..., code: _Optional[int] = ...) -> None: ...
    OVERALL_SUCCESS_FIELD_NUMBER: _ClassVar[int]
    FINISH_TIME_MILLIS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_DETAIL_FIELD_NUMBER: _ClassVar[int]
    overall_success: bool
    finish_time_millis: int
    exit_code: BuildFinished.ExitCode
    failure_detail: FailureDetail
    def __init__(self, overall_success: bool = ..., finish_time_millis: _Optional[int] = ..., exit_code: _Optional[_Union[BuildFinished.ExitCode, _Mapping]] = ..., failure_detail: _Optional[_Union[FailureDetail, _Mapping]] = ...) -> None: ...
