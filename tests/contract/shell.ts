// Scripts, and what they must print and end with. Each runs in an empty folder.
import { expect, test } from "vitest";
import type { Machines } from "./contract";
import { sh } from "./product";

const EMPTY_HASH = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

const CASES: [title: string, script: ReturnType<typeof sh>, stdout: string, status?: number][] = [
  ["a failure ends the script", sh`echo one; false; echo two`, "one\n", 1],
  ["a failure before && does not", sh`false && echo one; ! true; echo two`, "two\n"],
  ["a failure after the last || does", sh`false || false; echo one`, "", 1],
  ["a group that ends in a tested failure does not", sh`{ false && :; }; echo one`, "one\n"],
  ["a subshell that does so does", sh`(false && :); echo one`, "", 1],
  ["a tested subshell goes on after a failure", sh`(false; echo one) || echo two`, "one\n"],
  ["a tested function goes on after a failure", sh`f() { false; echo "$1"; }; if f one; then :; fi`, "one\n"],
  ["only a pipeline's last command counts", sh`false | cat; echo one; true | false; echo two`, "one\n", 1],
  ["an assignment has the status of its command", sh`a=$(exit 3) || echo $?; b=$(false); echo one`, "3\n", 1],
  ["a failure ends a command substitution", sh`echo "$(false; echo one)two"`, "two\n"],
  ["set +e lets failures pass", sh`set +e; false; echo $?; exit 4`, "1\n", 4],
  [
    "a subshell keeps its variables, folder and umask",
    sh`a=1; (a=2; cd /; umask 077); :>f; echo $a; stat -c %a f`,
    "1\n644\n",
  ],
  [
    "quoting keeps any text",
    sh`printf '%s|' ${["it's", '"$x" `y` \\n', "", "*", "a\nb", "żółw"]}`,
    'it\'s|"$x" `y` \\n||*|a\nb|żółw|',
  ],
  ["only what is not quoted is split", sh`a=' x  y '; e=; printf '<%s>' $a "$a" $e "$e"`, "<x><y>< x  y ><>"],
  ["the arguments can be set and extended", sh`set --; set -- "$@" 'a b'; set -- "$@" c; echo $# "$1"`, "2 a b\n"],
  ["a pattern trims a value", sh`p=/a/b/c; echo \${p%/*} \${p#*/} \${p##*/} \${q:-none}`, "/a/b a/b/c c none\n"],
  ["a pattern lists files, or stays", sh`touch b a .c; echo * .[!.]* ..?* '*' /none/*`, "a b .c ..?* * /none/*\n"],
  [
    "loops break and continue",
    sh`for n in 1 2 3 4; do [ $n != 2 ] || continue; [ $n != 4 ] || break; echo $n; done`,
    "1\n3\n",
  ],
  ["case takes the first match", sh`case 'a b' in x | *' b') echo one ;; *) echo two ;; esac`, "one\n"],
  ["a trap runs at a failure", sh`trap 'echo last' EXIT; false`, "last\n", 1],
  [
    "read takes one line, and fails on half of one",
    sh`printf ' a b \nc' >f; { read -r x; read -r y || echo "$x|$y"; } <f`,
    "a b|c\n",
  ],
  ["a variable before a command is for it alone", sh`A=1 timeout 5 sh -c 'false; echo $A'; echo "[$A]"`, "1\n[]\n"],
  ["a missing program is 127", sh`command -v k3s || /usr/local/bin/k3s --version`, "", 127],
  ["a file that is not executable is 126", sh`:>f; ./f`, "", 126],
  ["a redirection into a missing folder is 2", sh`echo one >none/f`, "", 2],
  ["redirections apply from left to right", sh`{ echo one >&2; } 2>&1 >f; cat f`, "one\n"],
  [
    "bytes survive base64",
    sh`printf %s /wAK | base64 -d >f; base64 f; stat -c %s f; : | sha256sum`,
    `/wAK\n3\n${EMPTY_HASH}  -\n`,
  ],
  [
    "mkdir gives its mode to the last folder alone",
    sh`mkdir -p -m 700 a/b; stat -c %a a a/b; mkdir a`,
    "755\n700\n",
    1,
  ],
  ["rmdir and rm spare a full folder", sh`mkdir -p a/b; rmdir a || rm -f a || rm -rf a none; [ ! -e a ]`, ""],
  [
    "cp -a keeps mode, owner and links",
    sh`:>f; chmod 640 f; chown 7 f; ln -s f l; cp -a f g; cp -a l m; cp l h; stat -c '%a %u' g h; readlink m`,
    "640 7\n640 0\nf\n",
  ],
  [
    "mv -T replaces a link, and mv enters a folder",
    sh`mkdir d; ln -s d l; :>f; :>g; mv g d; mv -fT f l; [ -f l ]; echo d/*`,
    "d/g\n",
  ],
  ["a dangling link is a link and does not exist", sh`ln -s none l; [ -L l ]; [ ! -e l ]; ln -s other l`, "", 1],
  ["writing goes through a link", sh`ln -s f l; echo one >l; echo two >>l; cat f; [ l -ef f ]`, "one\ntwo\n"],
  [
    "grep names files, and is 2 for a missing one",
    sh`echo a=1 >f; grep -sH = f; grep -HZ '' f; grep -qs a none f; grep -s a f none`,
    "f:a=1\nf\0a=1\nf:a=1\n",
    2,
  ],
  [
    "grep knows whole lines and both syntaxes",
    sh`printf 'ab\na|b\na\n' >f; grep -xE 'a|b' f; grep 'a|b' f; grep -m 1 a f; grep z f`,
    "a\na|b\nab\n",
    1,
  ],
  ["tar brings files back", sh`echo one >f; tar -cf t f; mkdir d; tar -xf t -C d; cat d/f`, "one\n"],
];

export function shellCases({ connect }: Machines): void {
  test.for(CASES)("%s", async ([title, script, stdout, status = 0]) => {
    const machine = await connect("agent1");
    const result = await machine.attempt(title, sh`rm -rf /tmp/case; mkdir /tmp/case; cd /tmp/case; ${script}`);
    expect(result).toMatchObject({ stdout, status });
  });

  test("standard error comes apart, without its last line break", async () => {
    const result = await (await connect("agent1")).attempt("printing", sh`echo one; echo two >&2; exit 3`);
    expect(result).toEqual({ status: 3, stdout: "one\n", stderr: "two" });
  });
}
