// What other installers leave on a node: where each puts its flags and the token.
const UNITS = "/etc/systemd/system";
const TOKEN = "fifty%off";
const SERVER_FLAGS = ["--cluster-cidr", "10.52.0.0/16", "--disable", "traefik"];

function unit(name: string, command: string) {
  const text = `[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-${UNITS}/${name}.service.env
KillMode=process
Delegate=yes
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStart=/usr/local/bin/k3s ${command}

[Install]
WantedBy=multi-user.target
`;
  return { [`${UNITS}/${name}.service`]: text };
}

/** The install script quotes each argument on a continued line of its own. */
function scripted(name: string, role: string, args: string[], env: string) {
  const command = `\\\n    ${role} \\\n${args.map((arg) => `\t'${arg}' \\\n`).join("")}`;
  return {
    ...unit(name, command),
    [`${UNITS}/${name}.service.env`]: env,
    "/usr/local/bin/k3s-killall.sh": "#!/bin/sh\n",
  };
}

const ANSIBLE_RC_LOCAL = `#!/bin/sh -e
# BEGIN ANSIBLE MANAGED BLOCK
[ -e /dev/kmsg ] || ln -s /dev/console /dev/kmsg
mount --make-rshared /
# END ANSIBLE MANAGED BLOCK
`;

/** One layout for each lab node, given the first server's address. */
export function foreignLayouts(first: string) {
  const url = `https://${first}:6443`;
  const inUnit = TOKEN.replace("%", "%%");
  return {
    // get.k3s.io
    server1: {
      unit: "k3s",
      files: scripted(
        "k3s",
        "server",
        ["--cluster-init", "--write-kubeconfig-mode=644", ...SERVER_FLAGS],
        `K3S_TOKEN='${TOKEN}'\n`,
      ),
    },
    // k3s-io/k3s-ansible since 2026
    server2: {
      unit: "k3s",
      files: {
        ...scripted("k3s", "server", SERVER_FLAGS, ""),
        "/etc/rancher/k3s/config.yaml": `server: ${url}\ntoken: ${TOKEN}\ntls-san: ${first}\n`,
      },
    },
    // k3s-io/k3s-ansible before that
    server3: {
      unit: "k3s",
      files: {
        ...unit("k3s", `server --data-dir /var/lib/rancher/k3s --server ${url} ${SERVER_FLAGS.join(" ")}`),
        [`${UNITS}/k3s.service.env`]: `K3S_TOKEN=${TOKEN}\n`,
      },
    },
    // k3sup
    agent1: {
      unit: "k3s-agent",
      files: scripted("k3s-agent", "agent", [], `K3S_TOKEN='${TOKEN}'\nK3S_URL='${url}'\n`),
    },
    // techno-tim/k3s-ansible, in LXC mode
    agent2: {
      unit: "k3s-node",
      files: {
        ...unit("k3s-node", `agent --server ${url} --token ${inUnit} --node-name=old-name`),
        [`${UNITS}/k3s-node.service.d/http_proxy.conf`]: "[Service]\nEnvironment=NO_PROXY=example.com\n",
        "/etc/rc.local": ANSIBLE_RC_LOCAL,
      },
    },
    // get.k3s.io with a name of the user's
    agent3: {
      unit: "k3s-edge",
      files: {
        ...scripted("k3s-edge", "agent", ["--server", url], ""),
        "/etc/default/k3s-edge": `K3S_TOKEN=${TOKEN}\n`,
      },
    },
  };
}
