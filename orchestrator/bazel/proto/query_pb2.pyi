from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StringDictEntry(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    value: bytes
    def __init__(self, key: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class Attribute(_message.Message):
    __slots__ = ("name", "int_value", "string_value", "string_list_value", "string_dict_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    STRING_VALUE_FIELD_NUMBER: _ClassVar[int]
    STRING_LIST_VALUE_FIELD_NUMBER: _ClassVar[int]
    STRING_DICT_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    int_value: int
    string_value: bytes
    string_list_value: _containers.RepeatedScalarFieldContainer[bytes]
    string_dict_value: _containers.RepeatedCompositeFieldContainer[StringDictEntry]
    def __init__(self, name: _Optional[bytes] = ..., int_value: _Optional[int] = ..., string_value: _Optional[bytes] = ..., string_list_value: _Optional[_Iterable[bytes]] = ..., string_dict_value: _Optional[_Iterable[_Union[StringDictEntry, _Mapping]]] = ...) -> None: ...

class ConfiguredRuleInput(_message.Message):
    __slots__ = ("label", "configuration_id")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    label: bytes
    configuration_id: int
    def __init__(self, label: _Optional[bytes] = ..., configuration_id: _Optional[int] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("name", "rule_class", "location", "attribute", "rule_input", "rule_output", "default_setting", "configured_rule_input")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RULE_CLASS_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    RULE_INPUT_FIELD_NUMBER: _ClassVar[int]
    RULE_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_SETTING_FIELD_NUMBER: _ClassVar[int]
    CONFIGURED_RULE_INPUT_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    rule_class: bytes
    location: bytes
    attribute: _containers.RepeatedScalarFieldContainer[bytes]
    rule_input: _containers.RepeatedScalarFieldContainer[bytes]
    rule_output: _containers.RepeatedScalarFieldContainer[bytes]
    default_setting: _containers.RepeatedScalarFieldContainer[bytes]
    configured_rule_input: _containers.RepeatedCompositeFieldContainer[ConfiguredRuleInput]
    def __init__(self, name: _Optional[bytes] = ..., rule_class: _Optional[bytes] = ..., location: _Optional[bytes] = ..., attribute: _Optional[_Iterable[bytes]] = ..., rule_input: _Optional[_Iterable[bytes]] = ..., rule_output: _Optional[_Iterable[bytes]] = ..., default_setting: _Optional[_Iterable[bytes]] = ..., configured_rule_input: _Optional[_Iterable[_Union[ConfiguredRuleInput, _Mapping]]] = ...) -> None: ...

class SourceFile(_message.Message):
    __slots__ = ("name", "location")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    location: bytes
    def __init__(self, name: _Optional[bytes] = ..., location: _Optional[bytes] = ...) -> None: ...

class GeneratedFile(_message.Message):
    __slots__ = ("name", "generating_rule")
    NAME_FIELD_NUMBER: _ClassVar[int]
    GENERATING_RULE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    generating_rule: bytes
    def __init__(self, name: _Optional[bytes] = ..., generating_rule: _Optional[bytes] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    def __init__(self, name: _Optional[bytes] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("rule", "source_file", "generated_file", "package_group", "environment_group")
    RULE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FILE_FIELD_NUMBER: _ClassVar[int]
    GENERATED_FILE_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_GROUP_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_GROUP_FIELD_NUMBER: _ClassVar[int]
    rule: Rule
    source_file: SourceFile
    generated_file: GeneratedFile
    package_group: Group
    environment_group: Group
    def __init__(self, rule: _Optional[_Union[Rule, _Mapping]] = ..., source_file: _Optional[_Union[SourceFile, _Mapping]] = ..., generated_file: _Optional[_Union[GeneratedFile, _Mapping]] = ..., package_group: _Optional[_Union[Group, _Mapping]] = ..., environment_group: _Optional[_Union[Group, _Mapping]] = ...) -> None: ...

class QueryResult(_message.Message):
    __slots__ = ("target",)
    TARGET_FIELD_NUMBER: _ClassVar[int]
    target: _containers.RepeatedCompositeFieldContainer[Target]
    def __init__(self, target: _Optional[_Iterable[_Union[Target, _Mapping]]] = ...) -> None: ...

class ConfiguredTarget(_message.Message):
    __slots__ = ("target", "configuration_id")
    TARGET_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    target: Target
    configuration_id: int
    def __init__(self, target: _Optional[_Union[Target, _Mapping]] = ..., configuration_id: _Optional[int] = ...) -> None: ...

class Configuration(_message.Message):
    __slots__ = ("id", "mnemonic")
    ID_FIELD_NUMBER: _ClassVar[int]
    MNEMONIC_FIELD_NUMBER: _ClassVar[int]
    id: int
    mnemonic: bytes
    def __init__(self, id: _Optional[int] = ..., mnemonic: _Optional[bytes] = ...) -> None: ...

class CqueryResult(_message.Message):
    __slots__ = ("results", "configurations")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATIONS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ConfiguredTarget]
    configurations: _containers.RepeatedCompositeFieldContainer[Configuration]
    def __init__(self, results: _Optional[_Iterable[_Union[ConfiguredTarget, _Mapping]]] = ..., configurations: _Optional[_Iterable[_Union[Configuration, _Mapping]]] = ...) -> None: ...

class CommandLineEvent(_message.Message):
    __slots__ = ("unstructured_command_line", "options_parsed")
    class Words(_message.Message):
        __slots__ = ("args",)
        ARGS_FIELD_NUMBER: _ClassVar[int]
        args: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, args: _Optional[_Iterable[bytes]] = ...) -> None: ...
    class Options(_message.Message):
        __slots__ = ("startup_options",)
        STARTUP_OPTIONS_FIELD_NUMBER: _ClassVar[int]
        startup_options: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, startup_options: _Optional[_Iterable[bytes]] = ...) -> None: ...
    UNSTRUCTURED_COMMAND_LINE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_PARSED_FIELD_NUMBER: _ClassVar[int]
    unstructured_command_line: CommandLineEvent.Words
    options_parsed: CommandLineEvent.Options
    def __init__(self, unstructured_command_line: _Optional[_Union[CommandLineEvent.Words, _Mapping]] = ..., options_parsed: _Optional[_Union[CommandLineEvent.Options, _Mapping]] = ...) -> None: ...
