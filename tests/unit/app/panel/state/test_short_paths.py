from sandgate_app.panel.state.short_paths import shorten


def test_only_whole_folder_names_are_shortened():
    text = "/home/me/app/x /home/me/apple /home/meg /srv/home/me/x"
    assert shorten(text, "/home/me/app", "/home/me") == "./x ~/apple /home/meg /srv/home/me/x"
