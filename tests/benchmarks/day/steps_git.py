"""The day's work with git."""

from tests.benchmarks.day.machine import GIT_HOST
from tests.benchmarks.day.step import Step, host, protected

_CLEAN = 'test -z "$(git status --porcelain)"'

GIT = (
    Step(
        "git init, commit, tag",
        "notes",
        """
        git init
        git config user.email day@example.com
        echo one >notes.txt
        git add . && git commit -m 'Start'
        git tag -a v1 -m v1
        git remote add origin https://git.example.com/notes.git
        git gc
        """,
        after="git fsck; git describe | grep -x v1",
    ),
    Step(
        "git clone",
        "site",
        f"git clone https://{GIT_HOST}/site.git .",
        asks=(host(GIT_HOST),),
        answer="project",
        before="""
        git init --bare "$REMOTES/site.git"
        git clone "$REMOTES/site.git" ~/colleague && cd ~/colleague
        mkdir src && echo one >src/page.txt && echo site >README
        git add . && git commit -m 'Start' && git push origin main main:review
        """,
        after="test -f src/page.txt; test ! -s ~/.git-credentials",
    ),
    Step(
        "git switch, commit, push -u",
        "site",
        """
        git switch -c feature
        echo two >>src/page.txt
        git commit -am 'Add a line'
        git push -u origin feature
        """,
        after="git -C $REMOTES/site.git rev-parse feature; git config branch.feature.remote",
    ),
    Step(
        "git switch --track, branch -m and -D, pull",
        "site",
        """
        git switch --track origin/review
        git branch -m reviewed
        git switch feature
        git branch -D reviewed
        git config pull.rebase true
        git pull origin main
        """,
        before="cd ~/colleague; echo more >>README; git commit -am 'Say more'; git push origin main",
        after="grep more README; git config pull.rebase",
    ),
    Step(
        "git stash -u and pop, with a project config",
        "site",
        f"""
        echo three >>src/page.txt
        git stash -u
        {_CLEAN}
        git stash pop
        """,
        asks=(protected("sandbox.json"),),
        # With no sandbox, no answer has made the file.
        before="mkdir -p .pi; test -f .pi/sandbox.json || echo '{}' >.pi/sandbox.json",
        after='test -f .pi/sandbox.json; grep three src/page.txt; test -z "$(git stash list)"',
    ),
    Step(
        "git commit the config, push",
        "site",
        f"git add -A; git commit -m 'Share the config'; git push --force-with-lease; {_CLEAN}",
    ),
    Step(
        "git merge a change to the config",
        "site",
        f"git fetch; git merge --no-ff --no-edit origin/stricter; {_CLEAN}",
        asks=(protected("sandbox.json"),),
        before="""
        cd ~/colleague && git fetch && git switch -c stricter origin/feature
        python3 -c 'if True:
            import json
            config = json.load(open(".pi/sandbox.json"))
            config["filesystem"] = {"denyRead": [".env"]}
            json.dump(config, open(".pi/sandbox.json", "w"), indent=2)'
        git commit -am 'Hide .env' && git push origin stricter
        """,
        after="grep denyRead .pi/sandbox.json",
    ),
    Step(
        "git commit -a, with a tracked file denied",
        "site",
        f"{_CLEAN}; echo four >>src/page.txt; git diff; git commit -am 'Add another'",
        before="echo TOKEN=dummy >.env; git add .env; git commit -m 'Add settings'",
        after=f'test "$(git show --name-only --format=)" = src/page.txt; {_CLEAN}',
    ),
    Step(
        "git worktree add and remove",
        "site",
        """
        git worktree add -b trial .worktrees/trial origin/main
        (cd .worktrees/trial && echo trial >>README && git commit -am 'Try')
        git worktree remove .worktrees/trial
        """,
        after="git log -1 --format=%s trial | grep -x Try",
    ),
    Step(
        "git commit, push -u in a linked worktree",
        "site-fix",
        f"echo fixed >>README; git commit -am 'Fix'; git push -u origin fix; {_CLEAN}",
        before="git -C ../site worktree add -b fix ../site-fix",
        after="git -C $REMOTES/site.git rev-parse fix",
    ),
    Step(
        "git status, commit, log from a subfolder",
        "site/src",
        f"{_CLEAN}; echo five >>page.txt; git commit -am 'Add from below'; git log --stat -3; cat ../README",
        after=f"git fsck; {_CLEAN}",
    ),
)

REPOS = (
    Step(
        "git rebase -i, bisect, sparse-checkout",
        "repos",
        """
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -i HEAD~2
        git bisect start HEAD HEAD~2; git bisect reset
        git sparse-checkout set docs; git sparse-checkout disable
        """,
        before='git init; for name in a b c d; do touch $name; git add .; git commit -m "Add $name"; done',
        after='test "$(git rev-list --count HEAD)" = 3',
    ),
    Step(
        "Scratch repositories in /tmp and the project",
        "repos",
        """
        git clone --bare . /tmp/library.git
        cp -a . /tmp/copy; git -C /tmp/copy status; rm -rf /tmp/copy
        git clone /tmp/library.git vendor/library; mv vendor old; rm -rf old
        cd "$(mktemp -d)"; git init; git config commit.gpgsign false; git commit --allow-empty -m 'Try'
        """,
    ),
    Step(
        "git submodule add, update",
        "repos",
        """
        git -c protocol.file.allow=always submodule add /tmp/library.git library
        git commit -m 'Add the library'; git submodule update --init
        """,
        after=f"test -f library/a; {_CLEAN}",
    ),
)
