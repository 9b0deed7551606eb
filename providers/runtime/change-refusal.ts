export function runtimeChangeRefusal(name: string): string {
  return `A node's pods cannot move to another runtime: remove ${name} from k3s:nodes, run \`pulumi up\`, and add it again.`;
}
