from running import onehop
from tiny import make_bundle


def test_doctor_names_the_device_and_a_damaged_bundle(tmp_path):
    make_bundle(tmp_path / "models")
    (make_bundle(tmp_path / "models") / "labels.npy").unlink()
    run = onehop(tmp_path, "doctor")
    assert run.returncode == 1
    for words in ("serving device", "tiny version 1 is whole", "labels.npy is missing"):
        assert words in run.stdout
