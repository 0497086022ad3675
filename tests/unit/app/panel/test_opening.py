import subprocess
import sys

SLOW_TO_IMPORT = (
    "sandgate_app.panel.settings",
    "sandgate_app.panel.doctor",
    "sandbox_core.config",
    "sandbox_core.backends",
    "sandbox_core.session",
)


def test_without_a_terminal_the_panel_names_what_to_use_instead(world):
    result = world.sandgate()
    assert result.returncode == 2 and "sandgate status" in result.stderr
    assert world.session_pids() == []


def test_settings_and_doctor_are_not_imported_before_they_are_opened():
    program = (
        "import sys, sandgate_app.cli.commands.panel, sandgate_app.panel.application; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "sandgate_app.panel.status.tab" in loaded
    assert [name for name in loaded if name.startswith(SLOW_TO_IMPORT)] == []
