import subprocess
import sys
import zipfile


def test_the_wheel_holds_every_file_of_the_packages(request, tmp_path):
    root = request.config.rootpath
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {
        file.relative_to(root / folder).as_posix()
        for folder in ("miner", "kernels", "operator")
        for file in (root / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
