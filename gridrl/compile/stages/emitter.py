"""Writing a program's loops and calls as LLVM code, for a CPU or a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from gridrl.compile.stages import program as terms
from gridrl.compile.stages.program import LANE, At, Call, Code, Field, Items, Node, Program, View
from gridrl.compile.stages.view_type import Fields, Methods, record_type

Typed = tuple[Any, Any]  # a Numba type, and an LLVM value
# Given a stage and its views, it emits the call. If that raises, it emits `on_error` on the way out, or given None,
# goes on and says whether it did.
Caller = Callable[[Any, Sequence[Typed], Callable[[], object] | None], Typed]

_NUMBER = cgutils.intp_t


class Emitter:
    def __init__(self, context: Any, builder: Any, program: Program, arguments: Sequence[Typed], call: Caller) -> None:
        self._context, self._builder, self._program = context, builder, program
        self._arguments, self._caller, self._lane = arguments, call, _NUMBER(0)
        self._locals: dict[int, Any] = {}

    def emit(self, parameters: Sequence[Any]) -> None:
        for parameter, number in zip(self._program.parameters, parameters, strict=True):
            self._builder.store(number, self._address(parameter)[1])
        self._run(self._program.nodes)

    def _run(self, nodes: Sequence[Node]) -> None:
        builder = self._builder
        for node in nodes:
            first, *rest = node.parts
            match node:
                case Call():
                    self._value(node)
                case terms.Copy():
                    kind, address = self._address(first)
                    self._context.pack_value(builder, kind, self._as(kind, rest[0]), address)
                case terms.If() | terms.Where() if isinstance(node, terms.If) or self._program.width == 1:
                    with builder.if_then(self._as(types.boolean, first)):
                        self._run(rest)
                case terms.While():
                    self._while(lambda: self._as(types.boolean, first), lambda: self._run(rest))  # noqa: B023
                case terms.Each():
                    self._each(lambda: self._run(rest), *first.parts)  # noqa: B023
                case terms.Where():
                    self._where(first, rest)

    def _while(self, test: Callable[[], Any], body: Callable[[], object]) -> Any:
        """Returns the branch that closes the loop."""
        builder = self._builder
        top, inside, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
        builder.branch(top)
        builder.position_at_end(top)
        builder.cbranch(test(), inside, after)
        builder.position_at_end(inside)
        body()
        closing = builder.branch(top)
        builder.position_at_end(after)
        return closing

    def _each(self, body: Callable[[], object], stride: int, vectorised: bool, unrolled: bool) -> None:
        if self._program.width == 1:
            body()
            return
        builder, count = self._builder, self._as(types.intp, self._program.count)
        counter = cgutils.alloca_once_value(builder, _NUMBER(0))

        def one_lane() -> None:
            self._lane = builder.load(counter)
            builder.store(builder.add(self._lane, _NUMBER(stride), flags=("nsw", "nuw")), counter)
            body()

        closing = self._while(lambda: builder.icmp_signed("<", builder.load(counter), count), one_lane)
        closing.set_metadata("llvm.loop", _loop_hints(builder.module, vectorised, unrolled))
        self._lane = _NUMBER(0)

    def _where(self, test: Field, nodes: Sequence[Node]) -> None:
        """The lanes' flags become the bits of one number, and the loop visits the bits that are set."""
        builder, width = self._builder, self._program.width
        vector = ir.VectorType(cgutils.int8_t, width)
        flags = cgutils.alloca_once_value(builder, vector(None))
        first = builder.bitcast(flags, cgutils.voidptr_t)
        self._each(lambda: builder.store(self._as(types.int8, test), builder.gep(first, [self._lane])), 1, True, False)
        packed = builder.bitcast(builder.icmp_unsigned("!=", builder.load(flags), vector(None)), ir.IntType(width))
        waiting = cgutils.alloca_once_value(builder, builder.zext(packed, _NUMBER))

        def one_lane() -> None:
            bits = builder.load(waiting)
            self._lane = builder.cttz(bits, cgutils.true_bit)
            builder.store(builder.and_(bits, builder.sub(bits, _NUMBER(1))), waiting)
            self._run(nodes)

        closing = self._while(lambda: cgutils.is_not_null(builder, builder.load(waiting)), one_lane)
        closing.set_metadata("llvm.loop", _loop_hints(builder.module, False, False))
        self._lane = _NUMBER(0)

    def _as(self, wanted: Any, field: Field) -> Any:
        kind, value = self._value(field)
        return self._context.cast(self._builder, value, kind, wanted)

    def _value(self, field: Field) -> Typed:
        context, builder = self._context, self._builder
        match field:
            case Call():
                function, *views = field.parts
                on_error = [self._program.on_error] if self._program.on_error not in (None, field) else []
                return self._caller(function, [*map(self._value, views)], lambda: self._run(on_error))
            case terms.Raises():
                function, *views = field.parts[0].parts
                return self._caller(function, [*map(self._value, views)], None)
            case terms.Constant():
                kind = numba.typeof(field.parts[0])
                return kind, context.get_constant(kind, field.parts[0])
            case terms.Local():
                return self._local(field)
            case terms.Pointer():
                kind, address = self._address(field.parts[0])
                return types.CPointer(kind), address
            case terms.Sum():
                return types.intp, builder.add(*(self._as(types.intp, each) for each in field.parts), flags=("nsw",))
            case At() if self._program.is_item(field):
                kind, address = self._address(field)
                return kind, context.unpack_value(builder, kind, address)
            case At():
                return self._part_of_array(field)
            case View():
                return self._view(field)
            case _ if field is LANE:
                return types.intp, self._lane
        return self._program.assembled(field, self._arguments, self._tuple)

    def _tuple(self, like: Any, items: list[Typed]) -> Typed:
        kind = types.BaseTuple.from_types([each[0] for each in items], type(like))
        return kind, self._context.make_tuple(self._builder, kind, [each[1] for each in items])

    def _local(self, local: terms.Local) -> Typed:
        kind, length = numba.from_dtype(local.parts[0]), local.parts[1]
        if id(local) not in self._locals:
            items = ir.ArrayType(self._context.get_data_type(kind), length)
            with self._builder.goto_entry_block():
                array = self._builder.alloca(items)
                array.align = 64 if length > 1 else 8
                cgutils.memset(self._builder, array, _NUMBER(self._context.get_abi_sizeof(items)), 0)
                self._locals[id(local)] = cgutils.gep_inbounds(self._builder, array, 0, 0)
        return types.CPointer(kind), self._locals[id(local)]

    def _address(self, at: At) -> Typed:
        builder = self._builder
        (kind, array), indices = self._value(at.parts[0]), [self._as(types.intp, each) for each in at.parts[1:]]
        if not isinstance(kind, types.CPointer):  # an array in C order, which is read here without Numba's copies of it
            model, position = self._context.data_model_manager[kind], indices[0]
            for axis in range(1, kind.ndim):
                position = builder.mul(
                    position, builder.extract_value(array, [model.get_field_position("shape"), axis])
                )
                position = builder.add(position, indices[axis]) if axis < len(indices) else position
            array, indices = model.get(builder, array, "data"), [position]
        return kind.dtype, builder.gep(array, indices, inbounds=True)

    def _part_of_array(self, at: At) -> Typed:
        """It has no owner, so that users' code spends no time counting references to it."""
        context, builder, fixed = self._context, self._builder, len(at.parts) - 1
        kind, value = self._value(at.parts[0])
        whole, kind = context.make_array(kind)(context, builder, value), kind.copy(ndim=kind.ndim - fixed)
        shape, strides = (cgutils.unpack_tuple(builder, each)[fixed:] for each in (whole.shape, whole.strides))
        part = context.make_array(kind)(context, builder)
        populate_array(part, self._address(at)[1], shape, strides, whole.itemsize, meminfo=None)
        return kind, part._getvalue()

    def _view(self, view: View) -> Typed:
        """The record is on the stack. Once its stage is inlined, nothing is left of it."""
        fields, members = {}, []
        for name, field in vars(view).items():
            if addressed := isinstance(field, Items):
                kinds, addresses = zip(*map(self._address, field.parts), strict=True)
                pointers = [(types.CPointer(kind), each) for kind, each in zip(kinds, addresses, strict=True)]
                kind, member = types.Tuple(kinds), self._tuple((), pointers)[1]
            elif addressed := isinstance(field, At) and self._program.is_item(field):
                kind, member = self._address(field)
            else:
                kind, member = (field, cgutils.false_bit) if isinstance(field, Code) else self._value(field)
            fields[name] = kind, addressed
            members.append(member)
        kind = (Fields if type(view) in (View, terms.ReadOnly) else Methods)(type(view), fields)
        record = cgutils.make_anonymous_struct(self._builder, members, record_type(self._context, kind))
        return kind, self._builder.bitcast(cgutils.alloca_once_value(self._builder, record), cgutils.voidptr_t)


def _loop_hints(module: Any, vectorised: bool, unrolled: bool) -> Any:
    """Unrolling or vectorising in vain would only add to the time to compile."""
    hints = [["llvm.loop.interleave.count", cgutils.int32_t(1)]]
    hints += [["llvm.loop.unroll.count", cgutils.int32_t(4)] if unrolled else ["llvm.loop.unroll.disable"]]
    hints += [] if vectorised else [["llvm.loop.vectorize.width", cgutils.int32_t(1)]]
    operands = [module.add_metadata(hint) for hint in hints]
    loop = ir.MDValue(module, operands, name=str(len(module.metadata)))
    loop.operands = (loop, *operands)  # which is how LLVM tells one loop's hints from another's
    return loop
