"""Each operation of the IR as LLVM instructions."""

from lightrt.backends.cpu.assembly import Function, literal_value, llvm_type
from lightrt.backends.cpu.elementary import calls
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.operations import SIMD_FUNCTIONS

#: Reorder, fuse and approximate. LLVM's `fast` would also assume that there is no NaN or infinity, and drop the tests.
FAST_MATH = "reassoc nsz arcp contract afn"
FAST_MATH_IN_ORDER = FAST_MATH.removeprefix("reassoc ")

_SAME_NAME = {name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")}
_INTEGER = _SAME_NAME | {"sum": "add", "product": "mul", "eq": "icmp eq", "ne": "icmp ne"}
_ORDERINGS = ("lt", "le", "gt", "ge")
_UNSIGNED = _INTEGER | {"quot": "udiv", "rem": "urem", "shr": "lshr"} | {op: f"icmp u{op}" for op in _ORDERINGS}

#: Instructions of the form `name type a, b`, by the kind of type. {fast} takes the fast-math flags.
_BINARY = {
    "i": _INTEGER | {"quot": "sdiv", "rem": "srem", "shr": "ashr"} | {op: f"icmp s{op}" for op in _ORDERINGS},
    "u": _UNSIGNED,
    "b": _UNSIGNED,
    "f": {
        **{op: f"f{op} {{fast}}" for op in ("add", "sub", "mul", "div")},
        **{op: f"fcmp {{fast}} o{op}" for op in ("eq", *_ORDERINGS)},
        "ne": "fcmp {fast} une",
        "sum": "fadd reassoc {fast}",
        "product": "fmul {fast}",
    },
}

#: LLVM's intrinsics, and any further arguments. Every other function of floats comes from the C library.
_INTRINSICS = {
    "i": {"min": "smin", "max": "smax", "abs": "abs", "popcount": "ctpop", "leading_zeros": "ctlz"},
    "u": {"min": "umin", "max": "umax"},
    "b": {"min": "umin", "max": "umax"},
    "f": {"abs": "fabs"}
    | {op: op for op in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign", "pow", "exp", "log", "sin", "cos")},
}
_DEFINED_AT_THE_EDGE = ("abs", "ctlz")  # their flag says whether INT_MIN, or 0, may give poison

#: LLVM turns `pow` with one of these exponents into at most one correctly rounded operation.
_SIMPLE_EXPONENTS = (-1, 0, 0.5, 1, 2)
_MOST_MULTIPLIED = 32  # under fast math it multiplies, and takes a root, for wholes and halves up to this


def operation(out: Function, op: str, args: list[str], operand: Type, fast: str) -> str:
    """`operand` is the type of the first argument, or of the values of a select."""
    type = llvm_type(operand)
    if instruction := _BINARY.get(operand.kind, {}).get(op):
        return out.value(f"{instruction.format(fast=fast)} {type} {args[0]}, {args[1]}")
    match op:
        case "select":
            return out.value(f"select i1 {args[0]}, {type} {args[1]}, {type} {args[2]}")
        case "fetch":
            return args[0]
        case "offset":
            return out.value(f"getelementptr i8, ptr {args[0]}, i64 {args[1]}")
        case "neg":
            return out.value(f"fneg {type} {args[0]}" if operand.is_float else f"sub {type} 0, {args[0]}")
        case "not":
            return out.value(f"xor {type} {args[0]}, {'true' if operand is Type.BOOL else -1}")
        case "exp" | "simd_exp" if fast and operand is Type.F32:
            return calls.call(out, "exp_without_subnormals", args, operand)
        case _ if op in SIMD_FUNCTIONS:
            op = SIMD_FUNCTIONS[op]
            if not _llvm_removes_call(op, literal_value(args[-1]), fast):
                return calls.call(out, op, args, operand)
        case "min" | "max" if operand.is_float:
            second_wins = operation(out, "lt" if op == "min" else "gt", args[::-1], operand, fast)
            return out.value(f"select {fast} i1 {second_wins}, {type} {args[1]}, {type} {args[0]}")
    types = [type] * len(args)
    if intrinsic := _INTRINSICS[operand.kind].get(op):
        if intrinsic in _DEFINED_AT_THE_EDGE:
            types, args = [*types, "i1"], [*args, "false"]
        callee = out.module.declare(f"llvm.{intrinsic}.{operand if operand.is_float else type}", type, types)
    else:
        name = op + "f" * (operand is Type.F32)
        callee = out.module.declare(name, type, types, "nounwind willreturn memory(none)")
    arguments = ", ".join(f"{each} {arg}" for each, arg in zip(types, args, strict=True))
    return out.value(f"call {fast * operand.is_float} {type} {callee}({arguments})")


def _llvm_removes_call(name: str, last_argument: float | None, fast: str) -> bool:
    """Whether to write the C library's function after all, because of a constant argument. Folding it can change the
    last bit, and a captured number must give the same result once it is a variable, so only fast math does that."""
    if last_argument is None:
        return False
    if name != "pow":
        return bool(fast)
    if fast:
        return abs(last_argument) <= _MOST_MULTIPLIED and (2 * last_argument).is_integer()
    return last_argument in _SIMPLE_EXPONENTS


def conversion(out: Function, value: str, source: Type, target: Type) -> str:
    before, after = llvm_type(source), llvm_type(target)
    if before == after:
        return value
    if target is Type.BOOL:
        return operation(out, "ne", [value, "0.0" if source.is_float else "0"], source, "")
    if source is Type.PTR:
        how = "ptrtoint"
    elif source.is_float and target.is_float:
        how = "fpext" if target.bits > source.bits else "fptrunc"
    elif source.is_float:
        # One that does not fit gives some integer, and not poison, which would void the check of an index.
        whole = out.value(f"{'fptosi' if target.kind == 'i' else 'fptoui'} {before} {value} to {after}")
        return out.value(f"freeze {after} {whole}")
    elif target.is_float:
        how = "sitofp" if source.kind == "i" else "uitofp"
    elif target.bits < source.bits:
        how = "trunc"
    else:
        how = "sext" if source.kind == "i" else "zext"
    return out.value(f"{how} {before} {value} to {after}")
