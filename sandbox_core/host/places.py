"""Where operating systems and tools keep things. `~` is the home folder, and `*` is expanded once."""

from ..policy.protected_names import AGENT, HOOK_MANAGER

SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32
    /sys/fs/cgroup /sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm/transparent_hugepage
    /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/ld-musl-* /etc/alternatives
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/login.defs /etc/shells /etc/xattr.conf
    /etc/hosts /etc/host.conf /etc/hostname /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
    /etc/localtime /etc/timezone /etc/locale.alias /etc/locale.conf /etc/default/locale
    /etc/os-release /etc/*-release /etc/debian_version /etc/mtab
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates
    /etc/crypto-policies /etc/gnutls
    /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/ca-trust
    /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts
    /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/bash_completion /etc/bash_completion.d
    /etc/zsh /etc/zshenv /etc/zshrc /etc/zprofile /etc/fish /etc/inputrc /etc/terminfo
    /etc/mime.types /etc/magic /etc/fonts /etc/vim /etc/nanorc /etc/manpath.config /etc/groff /etc/papersize
    /etc/python* /etc/perl /etc/java* /etc/maven/m2.conf /etc/maven/logging /etc/maven/toolchains.xml
    /etc/php /etc/R /etc/gdb
    /etc/ImageMagick-* /etc/chromium.d /etc/dpkg/origins /etc/static /var/cache/fontconfig /var/lib/dpkg
    /etc/xattr.conf /etc/gss /etc/netconfig /etc/networks /etc/rpc /etc/ethertypes /etc/bindresvport.blacklist
    /etc/iproute2 /etc/issue /etc/magic.mime /etc/mailcap /etc/man_db.conf /var/cache/man /etc/libaudit.conf
    /etc/DIR_COLORS* /etc/sysless /etc/lesskey /etc/toprc /etc/htoprc /etc/screenrc /etc/tmux.conf /etc/emacs
    /etc/xml /etc/sgml /etc/texmf /var/lib/texmf /etc/ghostscript /var/lib/ghostscript /etc/libpaper.d
    /etc/gtk-2.0 /etc/gtk-3.0 /etc/gtk-4.0 /etc/gprofng.rc /etc/clang /etc/mono /etc/matplotlibrc /etc/rpm
    /etc/dpkg/dpkg.cfg /etc/dpkg/dpkg.cfg.d /etc/debconf.conf /var/lib/rpm /var/lib/pacman/local
    /etc/apt/apt.conf.d /etc/apt/sources.list.d /etc/apt/preferences /etc/apt/preferences.d
    /var/lib/apt/lists /var/lib/apt/extended_states /var/cache/apt/pkgcache.bin /var/cache/apt/srcpkgcache.bin
    /etc/postgresql-common/user_clusters
    /run/current-system /nix/store
"""
MACOS_SYSTEM = """
    /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Frameworks
    /Library/Developer /Applications/Xcode*.app /Library/Java /Library/Preferences/com.apple.dt.Xcode.plist
    /var/db/timezone /var/db/dyld /var/db/xcode_select_link /var/select /etc/paths /etc/paths.d
"""

# Preset name: (what it is, its places, the variables that move them).
TOOLCHAINS = {
    "python": (
        "Python toolchains",
        """
        ~/.pyenv ~/.local/share/uv/python ~/.local/share/uv/tools ~/.local/share/pipx ~/.local/pipx
        ~/.local/lib/python* ~/Library/Python ~/.rye/py ~/.rye/shims ~/.local/share/pypoetry/venv
        ~/miniconda3 ~/anaconda3 ~/miniforge3 ~/micromamba ~/.conda/envs ~/.pixi/bin ~/.pixi/envs
        """,
        ("PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "PIPX_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"),
    ),
    "node": (
        "Node toolchains",
        """
        ~/.nvm ~/.config/nvm ~/.volta ~/.fnm ~/.local/share/fnm ~/.nodenv ~/.npm-global
        ~/.bun/bin ~/.deno/bin ~/.local/share/pnpm ~/.cache/node/corepack ~/.local/lib/node_modules
        """,
        ("NVM_DIR", "VOLTA_HOME", "FNM_DIR", "PNPM_HOME"),
    ),
    "rust": ("the Rust toolchain", "~/.rustup ~/.cargo/bin ~/.cargo/registry ~/.cargo/env", ("RUSTUP_HOME",)),
    "go": ("the Go toolchain", "~/go/bin ~/go/pkg/mod ~/sdk/go*", ("GOROOT",)),
    "java": ("Java toolchains", "~/.sdkman/candidates ~/.jdks", ("JAVA_HOME",)),
    "ruby": ("Ruby toolchains", "~/.rbenv ~/.rvm/rubies ~/.rvm/gems ~/.gem/ruby ~/.local/share/gem/ruby", ()),
    "mise": (
        "mise and asdf",
        "~/.local/share/mise ~/.asdf ~/.tool-versions",
        ("MISE_DATA_DIR", "ASDF_DATA_DIR"),
    ),
    "homebrew": ("Homebrew", "/opt/homebrew /home/linuxbrew/.linuxbrew ~/.linuxbrew", ()),
    "nix": ("Nix profiles", "/nix/var/nix/profiles ~/.nix-profile /etc/profiles/per-user", ()),
    "opt": ("programs in /opt and /snap", "/opt /snap", ()),
    "localBin": ("your own programs", "~/.local/bin ~/bin ~/.terminfo ~/.inputrc", ()),
}

# Commands get these without their credentials: a tool that loses its mirror or its linker fails obscurely.
TOOL_SETTINGS = """
    /etc/pip.conf /etc/xdg/pip/* ~/.config/pip/pip.conf ~/.pip/pip.conf
    /etc/uv/uv.toml ~/.config/uv/uv.toml ~/.config/pypoetry/config.toml ~/.condarc
    /etc/npmrc ~/.npmrc ~/.config/pnpm/rc ~/.config/pnpm/config.yaml ~/.yarnrc ~/.yarnrc.yml
    ~/.bunfig.toml ~/.config/.bunfig.toml ~/.cargo/config.toml ~/.cargo/config ~/.config/go/env
    /etc/maven/settings.xml ~/.m2/settings.xml ~/.m2/toolchains.xml
    ~/.gradle/gradle.properties ~/.gradle/init.gradle ~/.gradle/init.gradle.kts ~/.gradle/init.d/*
    ~/.config/mise/config.toml ~/.gemrc /etc/gemrc ~/.bundle/config /etc/wgetrc ~/.wgetrc ~/.netrc
    ~/.config/gh/config.yml ~/.config/gh/hosts.yml
    /etc/apt/apt.conf /etc/apt/apt.conf.d/* /etc/apt/sources.list /etc/apt/sources.list.d/*
"""
# The variables that name another file, and the name whose format it has.
SETTINGS_VARIABLES = {
    "PIP_CONFIG_FILE": "pip.conf",
    "UV_CONFIG_FILE": "uv.toml",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
    "GOENV": "env",
    "NETRC": ".netrc",
}
# A tool's own folder, and the variable that moves it.
TOOL_HOMES = {
    "~/.cargo": "CARGO_HOME",
    "~/.gradle": "GRADLE_USER_HOME",
    "~/.bun": "BUN_INSTALL",
    "~/go": "GOPATH",
}
# Beside what is on PATH, the tools' settings and what is protected.
PROGRAMS = """
    ~/.cargo/bin ~/.cargo/env ~/.rustup/toolchains ~/go/bin ~/.bun/bin ~/.bun/install/global ~/.deno/bin
    ~/.yarn/bin ~/.config/yarn/global ~/.npm-global/bin ~/.local/share/pnpm/global ~/.local/share/pnpm/bin
    ~/.local/share/uv/python ~/.local/share/uv/tools ~/.local/share/pipx/venvs
    ~/.pyenv/shims ~/.pyenv/versions
    ~/.nvm/nvm.sh ~/.nvm/versions ~/.volta/bin ~/.sdkman/bin ~/.sdkman/candidates ~/.rbenv/shims ~/.asdf/shims
    ~/.local/share/mise/shims ~/.local/share/mise/installs ~/.pixi/bin ~/.dotnet/tools
    ~/.gradle/init.d ~/.gradle/jdks ~/.m2/extensions.xml ~/.mavenrc
"""
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
)

SHELL_START_UP = """
    ~/.profile ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases
    ~/.zshrc ~/.zshenv ~/.zprofile ~/.zlogin ~/.zlogout ~/.config/fish ~/.cshrc ~/.tcshrc ~/.kshrc
"""
PROTECTED = {
    "your shell runs it when it starts": SHELL_START_UP,
    "git runs the programs that its config names, outside the sandbox": "~/.gitconfig ~/.config/git",
    "an editor runs it when it starts": "~/.vimrc ~/.vim ~/.config/nvim ~/.emacs ~/.emacs.d",
    "tmux runs it when it starts": "~/.tmux.conf ~/.config/tmux",
    "the system runs it when you log in": """
        ~/.config/autostart ~/.config/systemd ~/.config/environment.d ~/.local/share/systemd
        ~/.xprofile ~/.xinitrc ~/Library/LaunchAgents
    """,
    AGENT: """
        ~/.config/opencode ~/.config/crush ~/.config/amp ~/.copilot ~/.codex ~/.gemini ~/.claude/settings.json
        ~/.claude/hooks ~/.claude/agents ~/.claude/skills ~/.claude/commands ~/.claude/plugins
    """,
    HOOK_MANAGER: "~/.config/husky",
    "your shell runs the programs in it, outside the sandbox": "~/.local/bin ~/bin",
}

SECRETS = {
    "SSH keys": "~/.ssh",
    "private keys": "~/.gnupg /etc/ssl/private /etc/pki/tls/private ~/.config/age ~/.config/sops",
    "cloud credentials": """
        ~/.aws ~/.azure ~/.config/gcloud ~/.kube ~/.docker/config.json ~/.oci ~/.vault-token ~/.s3cfg
        ~/.terraform.d/credentials.tfrc.json ~/.config/rclone ~/.config/doctl ~/.terraformrc ~/.rclone.conf
        ~/.config/containers/auth.json ~/.boto
    """,
    "passwords": """
        ~/.netrc ~/.git-credentials ~/.config/git/credentials ~/.pgpass ~/.my.cnf ~/.password-store
        ~/.local/share/keyrings ~/Library/Keychains ~/.config/op /etc/shadow /etc/gshadow
        /etc/shadow- /etc/gshadow- /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/krb5.keytab
        ~/.op ~/.mylogin.cnf ~/.pg_service.conf ~/.local/share/kwalletd /Library/Keychains
    """,
    "access tokens": """
        ~/.npmrc ~/.yarnrc.yml ~/.pypirc ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials
        ~/.m2/settings-security.xml
        ~/.m2/settings.xml ~/.gradle/gradle.properties ~/.config/gh/hosts.yml ~/.config/glab-cli ~/.config/hub
        ~/.config/pypoetry/auth.toml ~/.local/share/uv/credentials ~/.cache/huggingface/token
        ~/.cache/huggingface/stored_tokens ~/.local/share/gem/credentials
    """,
    "an agent's credentials": """
        ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json
        ~/.config/github-copilot ~/.local/share/opencode/auth.json ~/.local/share/opencode/mcp-auth.json
        ~/.codex/.credentials.json ~/.gemini/mcp-oauth-tokens.json ~/.gemini/.env
        ~/.gemini/gemini-credentials.json
    """,
    "cookies and saved passwords": """
        ~/.mozilla ~/.config/google-chrome ~/.config/chromium ~/.config/BraveSoftware ~/Library/Cookies
        ~/.config/mozilla ~/.thunderbird ~/.config/microsoft-edge ~/.config/vivaldi ~/.config/opera
        ~/.config/google-chrome-beta ~/.config/google-chrome-unstable ~/snap/firefox ~/snap/chromium
        ~/.var/app/org.mozilla.firefox ~/.var/app/com.google.Chrome ~/.var/app/org.chromium.Chromium
        ~/.var/app/com.brave.Browser ~/Library/Safari ~/Library/Containers/com.apple.Safari
        ~/Library/HTTPStorages ~/Library/Thunderbird ~/.librewolf
    """,
    "past commands, which often contain tokens": """
        ~/.bash_history ~/.zsh_history ~/.local/share/fish ~/.zhistory ~/.zsh_sessions ~/.bash_sessions
    """,
}
# In `~/Library/Application Support`, by what they hold.
MACOS_SECRETS = {
    "private keys": ("sops",),
    "passwords": ("1Password", "Bitwarden", "Bitwarden CLI"),
    "cloud credentials": ("doctl",),
    "access tokens": ("pypoetry/auth.toml", "glab-cli"),
    "cookies and saved passwords": (
        *("Google/Chrome", "Google/Chrome Beta", "Google/Chrome Dev", "Google/Chrome Canary", "Chromium"),
        *("BraveSoftware", "Microsoft Edge", "Vivaldi", "com.operasoftware.Opera", "Arc"),
        *("Firefox", "librewolf", "zen"),
    ),
}
AGENT_SECRETS = ("auth.json", "models.json", "mcp-auth.json")

PROBES = f"""
    {SHELL_START_UP} {TOOL_SETTINGS}
    ~/.config/pnpm ~/.pydistutils.cfg ~/.mavenrc ~/.m2/settings-security.xml
    ~/.bash_history ~/.zsh_history ~/.python_history ~/.node_repl_history ~/.lesshst ~/.viminfo ~/.wget-hsts
    ~/.curlrc ~/.config/curlrc ~/.ripgreprc ~/.config/fd ~/.config/ruff
    ~/.config/mypy ~/.config/black
    ~/.vimrc ~/.vim ~/.nanorc ~/.lesskey ~/.gdbinit ~/.pdbrc ~/.sqliterc ~/.psqlrc ~/.dircolors
    ~/.config/fontconfig ~/.cache/fontconfig ~/.config/user-dirs.dirs ~/.config/go/telemetry ~/.npm/_logs
    ~/.gitconfig ~/.config/git/config ~/.config/git/ignore ~/.config/git/attributes /etc/gitconfig
    ~/.config/dconf ~/.cache/dconf ~/.config/gtk-3.0 ~/.config/gtk-4.0 ~/.config/pulse ~/.config/procps
    ~/.toprc ~/.config/htop ~/.config/mimeapps.list ~/.local/share/mime ~/.local/share/applications
    ~/.local/share/icons ~/.fonts ~/.fonts.conf ~/.local/share/fonts ~/.icons ~/.manpath ~/.magic ~/.dpkg.cfg
    ~/.drirc ~/.Xauthority ~/.pki ~/.local/share/pki ~/.local/share/fish
    /etc/dconf /etc/xdg /etc/X11 /etc/pulse /etc/alsa /etc/asound.conf /etc/glvnd /etc/vulkan /etc/drirc
    /etc/OpenCL /etc/chromium /etc/opt/chrome /etc/firefox /etc/firefox-esr /etc/dbus-1 /var/lib/dbus
    /etc/krb5.conf /etc/krb5.conf.d /etc/ldap/ldap.conf /etc/openldap/ldap.conf /etc/pkcs11 /etc/gcrypt
    /etc/postgresql /etc/debuginfod /etc/sensors3.conf /etc/sensors.d /etc/apt/auth.conf /etc/apt/auth.conf.d
    /run/systemd/userdb /run/systemd/machines /run/udev /run/mount /run/utmp /var/lib/sss/mc
    /etc/environment /etc/machine-id /etc/fstab /etc/selinux /sys
"""
