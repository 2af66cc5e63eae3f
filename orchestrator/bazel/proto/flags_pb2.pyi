from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FlagInfo(_message.Message):
    __slots__ = ("name", "requires_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    requires_value: bool
    def __init__(self, name: _Optional[str] = ..., requires_value: bool = ...) -> None: ...

class FlagCollection(_message.Message):
    __slots__ = ("flag_infos",)
    FLAG_INFOS_FIELD_NUMBER: _ClassVar[int]
    flag_infos: _containers.RepeatedCompositeFieldContainer[FlagInfo]
    def __init__(self, flag_infos: _Optional[_Iterable[_Union[FlagInfo, _Mapping]]] = ...) -> None: ...
