"""What the packages hold and need, and that they work with no checkout."""

import re
import shutil

import pytest

from harness import BUILD, ROOT, run
from harness.models import TINY_LLAMA
from harness.needs import missing
from harness.packages import COMPONENTS, installed, package

KINDS = ["deb", "tar.gz"]
FILES = {
    "runtime": {
        "bin/ingot",
        "include/ingot/ingot.h",
        "lib/libingot.so",
        "lib/libingot.so.1",
        "lib/cmake/ingot/ingotConfig.cmake",
        "lib/cmake/ingot/ingotConfigVersion.cmake",
        "lib/cmake/ingot/ingotTargets.cmake",
        "share/doc/ingot-runtime/copyright",
        "share/doc/ingot-runtime/copyright.marked",
    },
    "compiler": {
        "bin/ingot-compile",
        "bin/ingot-gpus",
        "bin/ingot-hiprtc",
        "bin/ingot-opt",
        "lib/libingot_sim.so",
        "share/doc/ingot-compiler/copyright",
    },
}
PROMPT = [5, 6, 7]
GREEDY = ["--device", "sim", "--tokens", "5,6,7", "-n", 4, "--temp", 0, "--ignore-eos"]


def files_in(prefix):
    return [path for path in prefix.rglob("*") if not path.is_dir()]


def dependencies(store, component):
    field = run("dpkg-deb", "--field", package(store, component, "deb"), "Depends").stdout
    return {entry.split()[0] for entry in field.split(",")}


def without_checkout(*command, **options):
    """Runs a command in a mount namespace where the source and build folders are empty."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if (trial := run(*unshare, "true", status=None)).returncode != 0:
        missing(f"needs mount namespaces: {trial.stderr}")
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
    return run(*unshare, "sh", "-c", hide, "sh", BUILD, ROOT, *command, **options)


def assert_compiles_and_runs(prefix, store, folder, *flags):
    model = store.gguf(TINY_LLAMA, tokenizer=True)
    ingot = prefix / "bin/ingot"
    compile_ = [ingot, "compile", model, "--target", "gfx1100", *flags, "-o", "model.ingot"]
    without_checkout(*compile_, cwd=folder, env={"INGOT_CACHE": store.root / "packages-cache"})
    printed = without_checkout(ingot, "run", "model.ingot", *GREEDY, cwd=folder).stdout
    assert list(map(int, printed.split(","))) == store.compile(model).greedy_tokens(PROMPT, 4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("component", COMPONENTS)
def test_each_package_holds_its_files(store, component, kind):
    prefix = installed(store, kind, [component])
    names = {str(path.relative_to(prefix)) for path in files_in(prefix)}
    # One more is named for the build type.
    assert {name for name in names if "ingotTargets-" not in name} == FILES[component]


def test_the_checkout_is_really_hidden(tmp_path):
    assert without_checkout("ls", "-A", ROOT, cwd=tmp_path).stdout == ""


@pytest.mark.parametrize("kind", KINDS)
def test_moved_packages_compile_and_run_with_no_checkout(store, tmp_path, kind):
    prefix = shutil.copytree(installed(store, kind), tmp_path / "a new place", symlinks=True)
    assert_compiles_and_runs(prefix, store, tmp_path)
    without_checkout(prefix / "bin/ingot-opt", "--version", cwd=tmp_path)


@pytest.mark.sweep
def test_a_clone_installs_and_runs_with_its_trees_moved_away(store, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--depth", 1, ROOT.as_uri(), clone)
    run("cmake", "-G", "Ninja", "-B", "build", "-DINGOT_BUILD_TESTS=OFF", cwd=clone)
    run("cmake", "--build", "build", "-j", 2, cwd=clone, timeout=4 * 3600)
    run("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)
    assert_compiles_and_runs(prefix, store, tmp_path, "--no-cache")


@pytest.mark.parametrize("kind", KINDS)
def test_the_runtime_is_small(store, kind):
    files = files_in(installed(store, kind, ["runtime"]))
    unpacked = sum(path.lstat().st_size for path in files)
    packed = package(store, "runtime", kind).stat().st_size
    print(f"{kind}: {packed / 1e6:.1f} MB, and {unpacked / 1e6:.1f} MB unpacked")
    assert unpacked < 15e6


def test_the_runtime_needs_no_llvm_or_python(store):
    needed = {"libc6", "libedit2", "libgcc-s1", "libpcre2-8-0", "libutf8proc2", "libxxhash0"}
    for_images = {"libexif12", "libjpeg62-turbo", "libpng16-16"}
    assert dependencies(store, "runtime") - for_images == needed
    prefix = installed(store, components=["runtime"])
    libraries = run("ldd", prefix / "bin/ingot", prefix / "lib/libingot.so.1").stdout
    assert not re.search(r"(?i)lib(llvm|mlir|python|stdc\+\+)", libraries)


def test_the_compiler_needs_its_toolchain(store):
    needed = {"ingot-runtime", "clang-22", "lld-22", "libllvm22", "libmlir-22"}
    assert dependencies(store, "compiler") >= needed


def test_apt_would_install_the_debs(store):
    debs = [package(store, component, "deb") for component in COMPONENTS]
    plan = run("apt-get", "--simulate", "--reinstall", "install", *debs).stdout
    assert "Inst ingot-runtime" in plan and "Inst ingot-compiler" in plan


def test_the_runtime_alone_says_what_is_missing(store):
    ingot = installed(store, components=["runtime"]) / "bin/ingot"
    artifact = store.compile(store.gguf(TINY_LLAMA, tokenizer=True))
    assert "ingot-compiler" in run(ingot, "compile", "model.gguf", status=1).stderr
    assert "ingot-compiler" in run(ingot, "run", artifact.path, *GREEDY, status=1).stderr


def test_libingot_exports_its_header_and_nothing_else(store):
    prefix = installed(store)
    header = re.sub(r"//.*", "", (prefix / "include/ingot/ingot.h").read_text())
    declared = {f"{name}@@INGOT_1" for name in re.findall(r"\b(ingot_\w+)\(", header)}
    library = prefix / "lib/libingot.so"
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()
    assert set(exported) == declared
    assert "soname: [libingot.so.1]" in run("readelf", "--dynamic", library).stdout


def test_the_header_is_c99(store):
    flags = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    include = installed(store) / "include"
    sources = sorted(ROOT.glob("examples/*/*.c"))
    run("clang-22", *flags, "-fsyntax-only", "-I", include, *sources)
