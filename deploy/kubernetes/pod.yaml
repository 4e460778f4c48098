# What every Deployment has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      # DESKHAND_DRAIN_SECONDS, and 30 s for the last actions and the shutdown.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Service links would set DESKHAND_* variables.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: deskhand
          image: deskhand
          ports: [{name: http, containerPort: 8420}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: home, mountPath: /home/deskhand}]
      volumes: [{name: tmp, emptyDir: {}}, {name: home, emptyDir: {}}]
