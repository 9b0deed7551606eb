#!/bin/sh
# What the playbook is given as its install script. It does the least that lets the playbook carry on, so that only
# the orchestration is timed.
set -eu
case ${INSTALL_K3S_EXEC:-} in
agent*) name=k3s-agent command=$INSTALL_K3S_EXEC ;;
*) name=k3s command=server ;;
esac
unit=/etc/systemd/system/$name.service

touch "$unit.env"
printf '[Service]\nType=notify\nEnvironmentFile=%s\nExecStart=/usr/local/bin/k3s %s\nRestart=always\n[Install]\nWantedBy=multi-user.target\n' \
  "$unit.env" "$command" >"$unit"
# The one thing that k3s insists on and that the playbook leaves to the owner of a container.
[ -e /dev/kmsg ] || ln -s /dev/console /dev/kmsg

install /dev/stdin "/usr/local/bin/$name-uninstall.sh" <<END
#!/bin/sh
systemctl disable --now $name
rm -rf $unit $unit.env /etc/rancher /var/lib/rancher/k3s /usr/local/bin/k3s /usr/local/sbin/k3s
END

# The instant kind's kubectl has no JSONPath, which the playbook uses once, to count the servers.
install /dev/stdin /usr/local/sbin/k3s <<'END'
#!/bin/sh
case $* in *jsonpath*) ;; *) exec /usr/local/bin/k3s "$@" ;; esac
/usr/local/bin/k3s kubectl get nodes -o json | grep -o node-role.kubernetes.io/control-plane
END
