import os
import subprocess
import sys

SCRIPT = "import utaam_augment as ua; print(ua.uniform_landmarks([[4, 5]], [0], [[0, 0], [9, 0], [9, 9]], 1))"


def notices(cache):
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(cache),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True
    )
    assert done.stdout == "[[9. 5.]]\n"
    return done.stderr.splitlines()


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    (line,) = notices(tmp_path)
    assert "compiling" in line and notices(tmp_path) == []


def test_with_no_writable_cache_kernels_compile_in_memory(tmp_path):
    (tmp_path / "file").touch()
    (line,) = notices(tmp_path / "file" / "cache")
    assert "NUMBA_CACHE_DIR" in line
