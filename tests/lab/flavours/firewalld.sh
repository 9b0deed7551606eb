# shellcheck shell=bash disable=SC2034
# firewalld runs, and lets in only SSH.

packages=(firewalld)
