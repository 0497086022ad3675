"""The day's work in each language: a first install, then builds and tests."""

from tests.benchmarks.day.step import Step, host, toolchain
from tests.support.registry import HOSTS


def _writes(files):
    """Lines of bash that make these files, as an agent would."""
    return "".join(
        f"mkdir -p \"$(dirname {name})\"; cat >{name} <<'END'\n{text}\nEND\n" for name, text in files.items()
    )


_PYTEST = """
import greeting

def test_greeting(tmp_path):
    (tmp_path / "said").write_text(greeting.greet())
    assert (tmp_path / "said").read_text() == "hello"
"""
PIP = (
    Step("python -m venv", "python", "python3 -m venv .venv"),
    Step(
        "pip install",
        "python",
        ".venv/bin/pip install greeting pytest",
        asks=(toolchain("pip", HOSTS["python"]), host(HOSTS["files"])),
    ),
    Step("pytest", "python", _writes({"test_greeting.py": _PYTEST}) + ". .venv/bin/activate; pytest"),
)
UV = (
    Step(
        "uv init, add",
        "uv",
        "uv init; uv add greeting",
        asks=(toolchain("uv", HOSTS["python"]), host(HOSTS["files"])),
    ),
    Step("uv sync, run", "uv", "rm -r .venv; uv sync; uv run python -c 'import greeting'"),
)

_NODE_FILES = {
    "package.json": '{"name": "app", "scripts": {"test": "node --test"}}',
    "greeting.test.js": """
require("node:test")("greets", () => require("node:assert").equal(require("greeting").greet(), "hello"));
""",
}
_SERVER_FILES = {
    "package.json": '{"name": "server", "scripts": {"dev": "node server.js"}}',
    "server.js": """
require("node:http").createServer((_, reply) => reply.end("hello")).listen(3000);
require("node:fs").writeFileSync("server.pid", String(process.pid));
""",
}
_GET = "curl -fsS http://localhost:3000"
_WAIT = "for _ in $(seq 50); do {} 2>/dev/null && break; sleep 0.1; done"
NPM = (
    Step(
        "npm install",
        "node",
        _writes(_NODE_FILES) + "npm install greeting",
        asks=(toolchain("npm", HOSTS["npm"]),),
    ),
    Step("npm test, npx", "node", "npm test; npx greet | grep hello"),
)
SERVER = (
    Step(
        "Start a dev server",
        "server",
        _writes(_SERVER_FILES) + f"npm run dev >server.log 2>&1 &\n{_WAIT.format(_GET)}; {_GET}",
    ),
    Step(
        "Find it with curl, ps and lsof",
        "server",
        f"""
        {_GET} | grep hello
        ps -o args= -p "$(cat server.pid)" | grep server.js
        test "$(lsof -t -i :3000)" = "$(cat server.pid)"
        """,
    ),
    Step(
        "Kill it",
        "server",
        f'kill "$(cat server.pid)"; {_WAIT.format(f"! {_GET}")}; if {_GET}; then exit 1; fi',
    ),
)
PNPM = (
    Step(
        "pnpm add, exec",
        "pnpm",
        "pnpm init; pnpm add greeting; pnpm exec greet | grep hello",
        asks=(toolchain("pnpm", HOSTS["npm"]),),
    ),
)
YARN = (
    Step(
        "yarn add, run",
        "yarn",
        "yarn init; yarn add greeting; yarn run greet | grep hello",
        asks=(toolchain("yarn", HOSTS["npm"]),),
    ),
)
BUN = (
    Step(
        "bun add, run",
        "bun",
        "echo '{}' >package.json; bun add greeting; bun run greet | grep hello",
        asks=(toolchain("bun", HOSTS["npm"]),),
    ),
)

_RUST = """
fn main() { println!("{}", greeting::greet()); }

#[test]
fn greets() { assert_eq!(greeting::greet(), "hello"); }
"""
CARGO = (
    Step(
        "cargo init, build",
        "cargo",
        "cargo init --name app; echo 'greeting = \"1\"' >>Cargo.toml\n"
        + _writes({"src/main.rs": _RUST})
        + "cargo build",
        asks=(toolchain("cargo", HOSTS["cargo"]),),
    ),
    Step("cargo test, run", "cargo", "cargo test; cargo run | grep hello"),
)

_GO_FILES = {
    "main.go": 'package main\nimport "example.com/greeting"\nfunc main() { println(greeting.Greet()) }',
    "main_test.go": 'package main\nimport "testing"\nfunc TestMain_(t *testing.T) { t.TempDir(); main() }',
}
GO = (
    Step(
        "go mod tidy, build",
        "go",
        _writes(_GO_FILES) + "go mod init example.com/app; go mod tidy; go build",
        asks=(toolchain("go", HOSTS["go"]),),
    ),
    Step("go test", "go", "go test ./...; ./app 2>&1 | grep hello"),
)

_PLAIN_JAVA = """
public class Temp {
    public static void main(String[] args) throws Exception {
        var file = java.nio.file.Files.createTempFile("day", ".txt");
        java.nio.file.Files.writeString(file, "hello");
        System.out.println(java.nio.file.Files.readString(file));
    }
}
"""
_APP = {
    "src/main/java/App.java": """
public class App {
    public static void main(String[] args) { System.out.println(greeting.Greeting.greet()); }
}
"""
}
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>app</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies><dependency>
    <groupId>com.example</groupId><artifactId>greeting</artifactId><version>1.0.0</version>
  </dependency></dependencies>
</project>"""
_GRADLE_FILES = {
    "settings.gradle": "rootProject.name = 'app'",
    "build.gradle": """
plugins { id 'application' }
dependencies { implementation 'com.example:greeting:1.0.0' }
application { mainClass = 'App' }
""",
}
JAVA = (
    Step(
        "java, with a temp file", "java", _writes({"Temp.java": _PLAIN_JAVA}) + "java Temp.java | grep hello"
    ),
)
MAVEN = (
    Step(
        "mvn compile",
        "java",
        _writes({"pom.xml": _POM, **_APP}) + "mvn -B compile; test -f target/classes/App.class",
        asks=(toolchain("maven", HOSTS["maven"]),),
    ),
)
GRADLE = (
    Step(
        "gradle build",
        "gradle",
        _writes({**_GRADLE_FILES, **_APP}) + "gradle build",
        asks=(toolchain("gradle", HOSTS["maven"]),),
    ),
    Step(
        "gradle run, fetching in the same daemon",
        "gradle",
        """
        gradle --refresh-dependencies run | tee run.log
        grep -x hello run.log
        if grep 'Starting a Gradle Daemon' run.log; then exit 1; fi
        gradle --stop
        """,
    ),
)
