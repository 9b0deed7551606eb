# What scripts/demo runs. The image comes with the airgap archive, since the lab has no registry.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels: { app: hello }
  template:
    metadata:
      labels: { app: hello }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: hello
          image: docker.io/library/busybox:1.37
          command: [sh, -c, 'echo "Hello from $(hostname)" && exec sleep 2147483647']
