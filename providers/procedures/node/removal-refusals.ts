// What more than one check says when a node may not go.

export function hasNotLeft(name: string): string {
  return (
    `${name}: it has not left the cluster, so it stays installed. Fix any errors above, and run \`pulumi up\` without ` +
    "--target or --exclude. If that does not help, list it again, not paused, for one `pulumi up`."
  );
}

export function sqliteRefusal(server: string): string {
  return (
    `${server} holds the cluster's only datastore, in SQLite, and cannot be removed. Put the edit back. ` +
    "To move to another server, set k3s:datastore to etcd and run `pulumi up` first."
  );
}
