"""The contract between generated code and the launcher. native/exec/abi.h is its other half."""

from lightrt import _native

#: Members of a Frame and of its RuntimeCalls, in slots.
FRAME_RUNTIME_CALLS = _native.FRAME_VALUES
RUN_STAGE, POLL, PRINT, ALLOCATE, NEXT_SEED, ISSUE_STAGE, FETCH_SHARED, ALLOCATE_ON_DEVICE, ISSUE_RAW = range(9)
FIND_SCRATCH, YIELD_STREAM = range(9, 11)
COLLECT, RESERVE, RELEASE, CALL_PYTHON, LINEAR_ALGEBRA, DRAW = range(11, 17)

ARRAY_OWNER, ARRAY_DATA, ARRAY_EXTENTS = range(3)

STATUS_OK = 0
STATUS_ABANDONED = _native.STATUS_ABANDONED


def site_status(number: int) -> int:
    return _native.STATUS_FIRST_SITE - number
