//! pip, uv and Poetry.

use super::{is_proven, project, saved, sees_a_change, world};
use crate::support::tools;

const CALC_PY: &str = "def add(a, b):\n    return a + b\n";
const TEST_PY: &str = "from calc import add\ndef test_add(): assert add(2, 3) == 5\ndef test_zero(): assert add(0, 0) == 0\n";

#[test]
#[ignore = "needs .ci/tools"]
fn pip() {
    let pyproject = "[project]\nname = 'calc'\nversion = '1'\noptional-dependencies.test = ['pytest']\n\
        [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n\
        [tool.pytest.ini_options]\naddopts = '-x'\n";
    let files = [
        ("src/calc.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("pip and pytest", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn uv() {
    let pyproject = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.11'\n\
        [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n[dependency-groups]\ntests = []\n";
    let files = [
        ("src/calc.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("uv and pytest", &files, "uv lock -q && git add uv.lock");
}

#[test]
#[ignore = "needs .ci/tools"]
fn poetry() {
    let pyproject = "[tool.poetry]\nname = 'calc'\nversion = '1'\n[tool.poetry.dependencies]\npython = '^3.11'\n";
    let files = [
        ("src/calc/__init__.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("Poetry and pytest", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn a_uv_workspace_on_a_machine_without_uv() {
    let member = |name: &str| {
        format!(
            "[project]\nname = '{name}'\nversion = '1'\nrequires-python = '>=3.11'\n\
            [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n"
        )
    };
    let root = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n\
        [tool.uv.workspace]\nmembers = ['libs/*']\n";
    let files = [
        ("libs/calc/src/calc.py", CALC_PY),
        ("libs/calc/tests/test_calc.py", TEST_PY),
        ("libs/calc/pyproject.toml", &member("calc")),
        ("pyproject.toml", root),
    ];
    let mut w = world(&files);
    let programs = format!("{}/python-tools/bin", tools().display());
    let (_, path) = w.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
    *path = path.replace(&format!("{programs}:"), "");
    w.sh("command -v uv || exit 1").exits(1);
    let lock = format!("'{programs}/uv' lock -q && git add uv.lock");
    sees_a_change(&saved(w, "uv and pytest", &lock), files[0]);
}

#[test]
#[ignore = "needs .ci/tools"]
fn a_module_in_c() {
    // Loaded by ctypes, so that it needs no headers of Python's.
    let tests = "import ctypes, importlib.util\nadd = ctypes.CDLL(importlib.util.find_spec('calc').origin).add\n\
        def test_add(): assert add(2, 3) == 5\ndef test_zero(): assert add(0, 0) == 0\n";
    let setup = "from setuptools import Extension, setup\n\
        setup(name='calc', packages=[], ext_modules=[Extension('calc', ['calc.c'])])\n";
    let files = [
        ("calc.c", "int add(int a, int b) { return a + b; }\n"),
        ("test_calc.py", tests),
        ("setup.py", setup),
    ];
    sees_a_change(&project("pip and pytest", &files, "true"), files[0]);
}
