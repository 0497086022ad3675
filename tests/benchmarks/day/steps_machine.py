"""The day's work that needs a session to behave as one machine, and a granted folder as a real one."""

from tests.benchmarks.day.step import Step, folder, protected

_POSTGRES = 'PATH="$PATH:$(pg_config --bindir)"; export PGDATA=$PWD/data PGHOST=/tmp\n'
POSTGRES = (
    Step("initdb, pg_ctl start", "postgres", _POSTGRES + "initdb; pg_ctl -l log -o '-k /tmp' start"),
    Step(
        "psql, by socket and by port",
        "postgres",
        _POSTGRES
        + """
        createdb shop
        psql shop -c 'create table item as select 42 as id'
        psql -h localhost shop -Atc 'select id from item' | grep -x 42
        """,
    ),
    Step(
        "A second postgres refuses; pg_ctl stop",
        "postgres",
        _POSTGRES
        + """
        timeout 10 postgres -p 5433 -k /tmp 2>second.log || true
        grep 'lock file "postmaster.pid" already exists' second.log
        pg_ctl stop
        """,
        after="test ! -e data/postmaster.pid",
    ),
)

SYSTEM = (
    Step(
        "Write in /tmp and /var/tmp; build C",
        "system",
        """
        echo one >/tmp/note; echo two >/var/tmp/note
        printf '#include <stdio.h>\\nint main(void) { return !tmpfile(); }\\n' >temp.c
        make temp && ./temp
        """,
    ),
    Step(
        "Read them back; man, dpkg, cp -a, tar",
        "system",
        """
        grep one /tmp/note; grep two /var/tmp/note
        mv /tmp/note .; cp -a note copy; ls -l; tar czf /tmp/all.tgz .
        man -w man; man man >/dev/null
        dpkg -l bash; id; df .
        """,
    ),
    Step("top, ip, ss, apt list", "system", "top -bn1; free; ip address; ss -ltn; apt list --installed"),
    Step(
        "cmake, ctest",
        "system",
        """
        printf 'project(t C)\\nadd_executable(t temp.c)\\nenable_testing()\\nadd_test(t t)' >CMakeLists.txt
        cmake -B build; cmake --build build; ctest --test-dir build --no-tests=error
        """,
    ),
    Step("Start tmux", "system", "tmux new-session -d -s work 'sleep 60'"),
    Step("Find it and end it", "system", "tmux list-sessions | grep work; tmux kill-session -t work"),
)

# Chromium's own sandbox needs a user namespace, which commands cannot make. Playwright turns it off too.
# It looks for updates whatever it is told, so it gets no way to find a host.
BROWSER = (
    Step(
        "Headless Chromium",
        "browser",
        """
        echo '<script>document.write(6 * 7)</script>' >page.html
        chromium --headless --disable-gpu --no-sandbox --no-first-run --disable-background-networking \
            --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom page.html | grep 42
        """,
    ),
)

_SQLITE = """
import sqlite3
with sqlite3.connect("shop.db", isolation_level=None) as database:
    database.execute("create table item (id)")
    database.execute("pragma journal_mode = wal")
    database.execute("insert into item values (42)")
"""
_WATCH = """
fs.watch(".", () => process.exit(0));
fs.writeFileSync("page", "two");
setTimeout(() => process.exit(1), 5000);
"""
_HOOKS = "repos: [{repo: local, hooks: [{id: say, name: say, entry: echo, language: system}]}]"
GRANTS = (
    Step(
        "Copy, lock, SQLite and git in a new folder",
        "grants",
        f"""
        cd ~/data/shop
        echo kept >file
        node -e 'require("fs").copyFileSync("file", "file")'
        if (ulimit -f 8; cat file >>file); then exit 1; fi
        flock file sh -c '! flock -n file true'
        python3 -c '{_SQLITE}'
        git init; git add file; git commit -m 'Keep it'
        """,
        asks=(folder("data/shop"),),
        before="mkdir -p ~/data/shop",
        after='test "$(cat ~/data/shop/file)" = kept; git -C ~/data/shop fsck',
    ),
    Step(
        "Watch and link in another",
        "grants",
        f"cd ~/data/site; echo one >page; ln page same; test page -ef same; node -e '{_WATCH}'",
        asks=(folder("data/site"),),
        before="mkdir ~/data/site",
    ),
    Step(
        "pre-commit install, commit",
        "grants",
        "pre-commit install; git add .; git commit -m 'Check commits' 2>&1 | grep 'say.*Passed'",
        asks=(folder("pre-commit"), protected(".git/hooks")),
        before=f"git init; echo '{_HOOKS}' >.pre-commit-config.yaml",
    ),
)
