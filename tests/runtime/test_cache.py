"""The disk cache: what hits, what misses, and that nothing in its folder can give a wrong answer."""

import errno
import math
import os
import resource
import stat
import struct
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import lightrt as lr
from lightrt.backends.cpu import loader, toolchain
from lightrt.cli import main
from lightrt.cli.cache import describe_cache
from lightrt.runtime.build import cache, cpu_code
from lightrt.runtime.build.cache_folder import CacheFolder

from ..support import report_of


@pytest.fixture
def forget(monkeypatch):
    """Call it to be left, as a new process is, with only what is on the disk."""

    def forget():
        monkeypatch.setattr(cache, "_in_memory", {})
        monkeypatch.setattr(cpu_code, "_loaded", {})
        lr.reset_overhead()

    return forget


@pytest.fixture
def folder(tmp_path, monkeypatch, forget):
    """Also that of `run_script`."""
    monkeypatch.setenv("LIGHTRT_CACHE_DIR", str(tmp_path / "cache"))
    forget()
    return tmp_path / "cache"


@pytest.fixture
def hits(folder, forget):
    """Whether a small kernel's code comes from the disk. Its answer must be right either way."""

    def hits(factor=3, **options):
        forget()
        scale = lr.kernel(lambda n: n * factor, **options)
        assert scale(7) == 7 * factor
        return bool(report_of(scale).cache_hits)

    return hits


def key(number):
    return cache.key_of(number)


def test_a_warm_process_needs_no_numba_and_sees_an_edited_helper(run_script, tmp_path):
    def run(amount):
        (tmp_path / "helpers.py").write_text(f"def bump(x):\n    return x + {amount}\n")
        script = """
            import sys
            from helpers import bump

            @lr.kernel
            def step(a, n):
                for i in range(n):
                    a[i] = bump(a[i]) + math.erf(a[i])

            @lr.batch
            def steps(a):
                for n in range(10):
                    step(a, n)

            a = np.full(4, 10.0)
            try:
                steps(a)
            except IndexError as error:
                print(a[0], error.__notes__[0].splitlines()[0], sep=", ")
            print(lr.overhead_report().kernels["steps"].cache_hits, "numba" in sys.modules)
        """
        return run_script(script, PYTHONDONTWRITEBYTECODE="1").splitlines()

    assert run(1) == ["20.0, in launch 6 of the batch 'steps'", "0 True"]
    assert run(1) == ["20.0, in launch 6 of the batch 'steps'", "1 False"]
    assert run(2) == ["25.0, in launch 6 of the batch 'steps'", "0 True"]


def test_eight_processes_fill_one_empty_cache(run_script, folder):
    output = run_script("""
        import multiprocessing

        def work(barrier):
            barrier.wait()
            assert [lr.kernel(lambda n: n * factor)(7) for factor in (3, 5)] == [21, 35]

        lr.kernel(lambda: 1, cache=False)()  # so that the children need not import numba
        fork = multiprocessing.get_context("fork")
        barrier = fork.Barrier(8)
        children = [fork.Process(target=work, args=(barrier,)) for _ in range(8)]
        for child in children:
            child.start()
        print([child.join() or child.exitcode for child in children])
    """)
    assert output == str([0] * 8)
    entries = [CacheFolder.configured().read(path.stem) for path in folder.iterdir()]
    assert len(entries) == 2 and all(entries)


def test_the_reports_say_when_code_came_from_the_disk(hits):
    assert not hits()
    assert "from the disk cache" not in f"{lr.overhead_report()}{lr.compile_report()}"
    assert hits()
    assert "from the disk cache" in str(lr.overhead_report()) and "from the disk cache" in str(lr.compile_report())
    assert [each.cache_hit for each in lr.compile_report().compiles] == [True]


def test_code_from_the_disk_can_be_inspected(hits, forget):
    hits(factor=77)
    forget()
    scale = lr.kernel(lambda n: n * 77)
    scale(1)
    assert report_of(scale).cache_hits == 1
    assert "mul" in scale.inspect_code() and "77" in scale.inspect_code(assembly=True)


def test_one_batchs_code_serves_another_with_its_own_kernel(folder):
    def make(amount):
        add = lr.kernel(lambda x: x + amount)
        return lr.batch(lambda x: add(add(x)))

    one, two = make(1), make(2)
    assert (one(0), two(0), one(0)) == (2, 4, 2)
    assert len(list(folder.iterdir())) == 3


def test_constants_that_print_alike_have_their_own_code(folder):
    def bits_stored(value):
        @lr.kernel
        def store(a):
            a[0] = value

        store(a := np.zeros(1))
        return a.tobytes()

    values = [math.nan, -math.nan, 0.0, -0.0]
    assert [bits_stored(each) for each in values] == [struct.pack("d", each) for each in values]


def test_helpers_of_the_compilers_runtime_are_found(folder):
    power = lr.kernel(lambda x, n: x ** np.float64(n), fast_math=True)  # LLVM makes this a call of __powidf2
    assert power(2.0, np.int32(5)) == 32


def test_what_is_not_written(hits, folder, monkeypatch):
    hits(cache=False)
    helper = numba.njit(lambda n: n + 1)
    assert lr.kernel(lambda n: helper(n))(1) == 2
    monkeypatch.setenv("LIGHTRT_CACHE_MB", "0")
    hits()
    assert not folder.exists()


def test_what_is_not_read(hits, monkeypatch):
    assert [hits(), hits(cache=False), hits()] == [False, False, True]
    monkeypatch.setenv("LIGHTRT_CACHE_MB", "0")
    assert not hits()


@pytest.fixture
def identify_again():
    """Call it to look at the tools as a new process would."""

    def identify_again():
        toolchain.identity.cache_clear()
        cache._our_identity.cache_clear()

    yield identify_again
    identify_again()


@pytest.mark.parametrize("change", ["version", "source", "numba", "llvmlite", "processor", "setting"])
def test_an_entry_from_other_tools_is_a_miss(hits, monkeypatch, identify_again, change):
    assert [hits(), hits()] == [False, True]
    read_bytes, edited = Path.read_bytes, {"source": "jit.py", "numba": "_version.py"}.get(change)
    monkeypatch.setattr(Path, "read_bytes", lambda path: read_bytes(path) + b"#" * (path.name == edited))
    match change:
        case "version":
            monkeypatch.setattr(lr, "__version__", "0.0.1")
        case "llvmlite":
            monkeypatch.setattr(toolchain.llvmlite, "__version__", "0.0.1")
        case "processor":
            monkeypatch.setattr(toolchain.llvm, "get_host_cpu_name", lambda: "another")
        case "setting":
            monkeypatch.setenv("NUMBA_OPT", "3")
    identify_again()
    assert not hits()


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:]],
    ids=["empty", "truncated", "one-bit"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(hits, folder, damage):
    hits()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [hits(), hits()] == [False, True]


def test_an_entry_under_anothers_name_is_a_miss(hits, folder):
    hits(factor=3), hits(factor=5)
    first, second = folder.iterdir()
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)
    assert not hits(factor=3) and not hits(factor=5)


def test_code_that_needs_a_library_that_this_process_lacks_is_a_miss(hits, folder):
    from lightrt.backends.cpu import jit

    image = jit.object_code("declare i32 @absent()\ndefine i32 @lightrt_entry() {%a = call i32 @absent() ret i32 %a}")
    with pytest.raises(RuntimeError):
        loader.load(image, {})
    hits()
    (entry,) = folder.iterdir()
    CacheFolder.configured().write(entry.stem, image)
    assert [hits(), hits()] == [False, True]


def test_the_folder_and_its_entries_are_private_whatever_the_umask(hits, folder):
    before = os.umask(0)
    try:
        hits()
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize("why", ["group", "world", "owner"])
def test_a_folder_that_others_can_write_is_not_used(hits, folder, monkeypatch, why):
    hits()
    if why == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    else:
        folder.chmod(0o770 if why == "group" else 0o1777)
    with pytest.warns(UserWarning, match="another user.*LIGHTRT_CACHE_DIR") as caught:
        assert not hits() and not hits(factor=5)
    assert len(caught) == 1 and len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("kind", ["writable", "link", "pipe"])
def test_only_a_private_plain_file_is_read(hits, folder, kind):
    hits()
    (entry,) = folder.iterdir()
    if kind == "writable":
        entry.chmod(0o666)
    else:
        moved = entry.rename(folder.parent / "moved")
        entry.symlink_to(moved) if kind == "link" else os.mkfifo(entry, 0o600)
    assert [hits(), hits()] == [False, True]


def test_a_read_only_folder_is_still_read(hits, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    def open_to_read(path, flags, *args, open=os.open, **options):
        return refuse() if flags & os.O_CREAT else open(path, flags, *args, **options)

    hits()
    monkeypatch.setattr(os, "open", open_to_read)  # permissions would not stop root
    monkeypatch.setattr(os, "utime", refuse)
    assert hits()
    with pytest.warns(UserWarning, match="Read-only"):
        assert not hits(factor=5)


def test_a_full_folder_is_left_with_no_part_of_an_entry(folder):
    def write_with_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            return lr.kernel(lambda n: n * 3)(7)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    lr.kernel(lambda: 1, cache=False)()  # so that no import writes its bytecode under the limit
    with pytest.warns(UserWarning, match="too large"):
        assert write_with_no_room() == 21
    assert not list(folder.iterdir())


def test_a_folder_that_cannot_be_made(hits, folder):
    folder.write_text("a file")
    with pytest.warns(UserWarning, match=str(folder)):
        assert not hits()


def test_a_user_with_no_home(hits, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    for name in "HOME", "XDG_CACHE_HOME", "LIGHTRT_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    with pytest.warns(UserWarning, match="no home folder"):
        assert not hits()
    assert not list(tmp_path.iterdir())


def test_the_least_recently_used_entries_go_first(folder):
    store = CacheFolder(folder, limit=400_000)
    for number in range(30):
        store.write(key(number), bytes(40_000))
        os.utime(folder / f"{key(number)}.lightrt", (number, number))
        assert store.read(key(0))
        assert sum(store.sizes()) <= store.limit
    kept = [number for number in range(30) if store.read(key(number))]
    assert len(kept) > 5 and kept == [0, *range(31 - len(kept), 30)]


def test_small_entries_keep_to_the_limit_too(folder):
    store = CacheFolder(folder, limit=2_000_000)
    for number in range(1500):
        store.write(key(number), bytes(4000))
    assert 0.8 * store.limit < sum(store.sizes()) <= store.limit


def test_the_command_shows_and_clears_only_our_entries(hits, folder, capsys):
    assert main(["cache", "clear"]) == 0 and "0 entries" in capsys.readouterr().out
    hits()
    (folder / f"{key(1)}.lightrt.{'0' * 16}").write_text("left by a process that was killed")
    others = {folder / "notes.lightrt", folder / key(2)}
    for path in others:
        path.write_text("someone else's")
    assert f"{folder}: 2 entries" in describe_cache()
    assert main(["cache", "clear"]) == 0 and "removed 2 entries" in capsys.readouterr().out
    assert set(folder.iterdir()) == others and not hits()
    folder.chmod(0o777)
    assert main(["cache", "clear"]) == 1 and "another user" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["-1", "1.5", "2G"])
def test_a_bad_limit_is_refused(hits, monkeypatch, text):
    monkeypatch.setenv("LIGHTRT_CACHE_MB", text)
    with pytest.raises(ValueError, match=f"LIGHTRT_CACHE_MB.*{text}"):
        hits()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other conventions")
def test_the_default_is_the_users_cache_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("LIGHTRT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert CacheFolder.configured().path == tmp_path / "lightrt"


def test_a_gpus_code_comes_from_the_disk_too(cuda, folder, forget, monkeypatch):
    from lightrt.backends.cuda import nvrtc

    def add_to(a):
        for i in a:
            a[i] += 20263

    def launch():
        forget()
        kernel = lr.kernel(add_to)
        lr.batch(lambda a: kernel(a))(a := cuda.array([1, 2]))
        assert cuda.host(a).tolist() == [20264, 20265]
        return [each.cache_hit for each in lr.compile_report().compiles]

    assert launch() == [False]
    with monkeypatch.context() as patch:
        patch.delattr(nvrtc, "compile_source")
        assert launch() == [True]
    monkeypatch.setattr(nvrtc.nvrtc, "getVersion", lambda: (99, 0))
    assert launch() == [False]
