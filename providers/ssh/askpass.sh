#!/bin/sh
# ssh runs this with a prompt, and takes what it prints as the answer.
set -eu

# Not a key's passphrase, and not a second factor.
case $1 in
*passphrase*) exit 1 ;;
*[Pp]assword*) ;;
*) exit 1 ;;
esac

# An ssh in the user's ProxyCommand inherits this program, and its jump host must not get the node's password.
caller=$(tr '\0' ' ' 2>/dev/null <"/proc/$PPID/cmdline" || ps -ww -o args= -p "$PPID")
case $caller in
*"$K3S_PULUMI_LOGIN_FOLDER"*) ;;
*) exit 1 ;;
esac

# Only once: a wrong password may count towards a lockout, and the next prompt may be for a new one.
cat "$K3S_PULUMI_LOGIN_FOLDER/password" 2>/dev/null
rm "$K3S_PULUMI_LOGIN_FOLDER/password"
