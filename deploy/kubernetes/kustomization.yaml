# Needs a Temporal service, a bucket, KEDA, the Secrets, and ../seccomp.json on the nodes: see docs/operations/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, workers.yaml, scaling.yaml]

images:
  - {name: deskhand, newName: registry.example.com/deskhand, newTag: 0.1.0}

configMapGenerator:
  - name: deskhand
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal.svc.cluster.local:7233
      - TEMPORAL_NAMESPACE=default
      - DESKHAND_STORE=s3://deskhand
      - AWS_REGION=us-east-1

patches:
  - {path: pod.yaml, target: {kind: Deployment}}

# KEDA asks the same service that the workers use.
replacements:
  - source: {kind: ConfigMap, name: deskhand, fieldPath: data.TEMPORAL_ADDRESS}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.0.metadata.endpoint], options: {create: true}}]
  - source: {kind: ConfigMap, name: deskhand, fieldPath: data.TEMPORAL_NAMESPACE}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.0.metadata.namespace], options: {create: true}}]
