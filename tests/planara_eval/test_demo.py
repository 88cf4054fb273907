from tests.support.assistant import command


def test_the_demo_catches_the_slip_but_not_the_rewording_and_can_be_repeated(db):
    for _ in range(2):
        ran = command("demo", "--no-serve")
        assert ran.code == 0, ran.err
        assert "=== Regressions (1) ===\n- How do I remove the thermostat?" in ran.out
