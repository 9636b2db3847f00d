"""Numba's type for a view: a pointer to a record that holds each field, or the address of an item."""

import hashlib
import itertools
import weakref
from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from gridrl.compile.jit import ObjectType
from gridrl.compile.stages.program import Code

UNSTABLE = "<this process only>"
_outsiders: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_codes: weakref.WeakValueDictionary[str, Code] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def identity(thing: Any) -> str:
    """A name for a class, a function or anything with a `repr`. It has `UNSTABLE` if no digest covers their code."""
    if isinstance(thing, Code):
        return thing.digest or identity(thing.function)
    if isinstance(thing, tuple):
        return " ".join(map(identity, thing))
    if not hasattr(thing, "__qualname__"):
        return repr(thing)
    name = f"{thing.__module__}.{thing.__qualname__}"
    if digest := vars(thing).get("code_key"):
        return f"{name} {digest}"
    if thing.__module__.partition(".")[0] in ("gridrl", "numpy", "builtins") and "<locals>" not in name:
        return name
    return f"{name} {UNSTABLE} {_outsiders.setdefault(thing, next(_numbers))}"


def _spelt(kind: Any) -> str:
    if isinstance(kind, types.BaseTuple):
        return f"{identity(getattr(kind, 'instance_class', tuple))}({', '.join(map(_spelt, kind))})"
    return kind.spelling if isinstance(kind, Fields) else identity(kind) if isinstance(kind, Code) else str(kind)


class Fields(types.Type):
    """`fields` has, by name, a type or `Code`, and whether the record holds only its address."""

    def __init__(self, view_class: type, fields: dict[str, tuple[Any, bool]]) -> None:
        self.instance_class, self.fields = view_class, dict(fields)
        for name, (kind, _) in fields.items():
            if isinstance(kind, Code):  # Numba never lets go of a type, so this one holds only the code's name
                _codes[identity(kind)], self.fields[name] = kind, (Code(None, digest=identity(kind)), False)
        listed = (f"{name}={'&' * addressed}{_spelt(kind)}" for name, (kind, addressed) in fields.items())
        self.spelling = f"{identity(view_class)}({', '.join(listed)})"
        super().__init__(f"{view_class.__name__}_{hashlib.sha256(self.spelling.encode()).hexdigest()[:12]}")

    def __reduce__(self) -> Any:
        raise TypeError("a view's type is never saved")

    def members(self) -> list[Any]:
        return [
            types.boolean if isinstance(kind, Code) else _addresses(kind) if addressed else kind
            for kind, addressed in self.fields.values()
        ]


class Methods(Fields, ObjectType):
    """A view that has methods too. They would hide a user's fields of the same names, so other views lack them."""


def _addresses(kind: Any) -> Any:
    return types.Tuple([*map(types.CPointer, kind)]) if isinstance(kind, types.BaseTuple) else types.CPointer(kind)


@extending.register_model(Fields)
@extending.register_model(Methods)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Fields) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = Fields

    def generic_resolve(self, view: Fields, name: str) -> Any:
        kind, _ = view.fields.get(name, (None, False))
        return self.context.resolve_value_type(_codes[kind.digest].function) if isinstance(kind, Code) else kind


def record_type(context: Any, view: Fields) -> Any:
    return cgutils.ir.LiteralStructType([context.get_value_type(member) for member in view.members()])


def _member(context: Any, builder: Any, view: Fields, pointer: Any, name: str) -> Any:
    record = builder.bitcast(pointer, record_type(context, view).as_pointer())
    return builder.load(cgutils.gep_inbounds(builder, record, 0, list(view.fields).index(name)))


@extending.lower_getattr_generic(Fields)
def _get(context: Any, builder: Any, view: Fields, pointer: Any, name: str) -> Any:
    kind, addressed = view.fields[name]
    if isinstance(kind, Code):
        return context.get_dummy_value()
    member = _member(context, builder, view, pointer, name)
    if not addressed:
        return member
    if not isinstance(kind, types.BaseTuple):
        return context.unpack_value(builder, kind, member)
    addresses = cgutils.unpack_tuple(builder, member, len(kind))
    return context.make_tuple(builder, kind, [context.unpack_value(builder, *each) for each in zip(kind, addresses)])  # noqa: B905


@extending.lower_setattr_generic(Fields)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    view, given = signature.args
    kind, addressed = view.fields[name]
    if view.instance_class.read_only or not addressed:
        raise TypeError(f"{name} can't be set")
    member, value = (
        _member(context, builder, view, arguments[0], name),
        context.cast(builder, arguments[1], given, kind),
    )
    if not isinstance(kind, types.BaseTuple):
        context.pack_value(builder, kind, value, member)
        return
    for number, item in enumerate(kind):
        context.pack_value(builder, item, builder.extract_value(value, number), builder.extract_value(member, number))
