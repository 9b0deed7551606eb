# Only pnpm reads this file. None of these install scripts is needed: Pulumi fetches its plugins itself.
allowBuilds:
  "@pulumi/command": false
  "@pulumi/kubernetes": false
  protobufjs: false
