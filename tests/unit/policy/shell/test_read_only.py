import pytest

from tests.support.commands import bare_policy, outcome

READ_ONLY = r"""
ls -la
/bin/ls *.py ~/x
cat a b | wc -l
cd src && pwd
grep -rn 'a$' "b$" . 2>/dev/null
rg -n --pretty -g '*.py' todo src/*.py
find . -name '*.py' -not -path './.git/*'
sort -u -k2,2 -t, in
sort -t -o in
uniq -c in
sed -n '10,20p' a.txt
sed -n '/start/,/end/p;$p' a.txt
sed -E 's/[a-z]+\/x/y/g' a.txt
printf '%s\n' a
date +%F
test -f x
command -v cargo
git status --short
git --no-pager log --oneline -5 HEAD~3..HEAD -- src
git diff --stat HEAD@{1}
git branch
git branch -avv
git branch --list 'fix/*'
git branch --contains abc
git tag -l 'v*'
git remote -v
git stash list
git config --get user.name
"""

NOT_READ_ONLY = r"""
git branch -D old
git branch new
git branch -v new
git branch --edit-description
git branch --list -D old
git tag v1
git tag -d v1
git stash
git remote add a b
git remote -v add a b
git config user.name x
git config --global --unset user.name
git reflog expire --all
git -c core.pager=x log
git --exec-path=. status
git log --output=x
git diff --outp x
git diff --ext-diff
git diff *
git grep -nOvi x
git push
sort -o out in
sort -uo out in
sort in -o out
sort --output=out in
sort --out=out in
sort --compress-program=x in
sort *
sort {-o,out} in
uniq in out
uniq in -c
uniq src/*
find . -delete
find . -exec rm {} +
find . -fprintf out x
find *
fd -x rm
rg --pre ./x a
rg --pre=./x a
rg -nz a
sed -i s/a/b/ f
sed s/a/b/ -i f
sed -n 1p -e 'w x' f
sed 's/a/b/w out' f
sed 's/a/b/e' f
sed '1e touch x' f
sed 's/[/]/p/w x/' f
sed -n /a*/p f
sed -f script f
tree -o out
file -C -m x
base64 -o out
date -s now
date 01010000
hostname new
printf -v PATH x
printf %n PATH
test -v 'a[$(touch x)]'
command rm x
env rm x
xargs rm
awk 1 f
tee x
time rm x
./ls
/usr/bin/../../tmp/ls
l?
"""


@pytest.mark.parametrize("line", READ_ONLY.strip().splitlines())
def test_read_only(line):
    assert outcome(bare_policy(), line) == "allow"


@pytest.mark.parametrize("line", NOT_READ_ONLY.strip().splitlines())
def test_not_read_only(line):
    assert outcome(bare_policy(), line) == "ask"
