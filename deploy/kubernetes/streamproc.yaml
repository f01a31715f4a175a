# Two runners, GPU workers that embed for both, and one recorder. First:
#   streamproc keys keys
#   kubectl create secret generic streamproc-keys --from-file=keys
#   kubectl create secret generic streamproc-environment --from-env-file=passwords.env
#   kubectl create configmap streamproc-pipeline --from-file=pipeline.toml --from-file=acme.png
# Images and the pipeline file then lie in one folder. To add a runner, change the three places
# that are marked "runners".
apiVersion: v1
kind: Service
metadata: { name: runner }
spec:
  clusterIP: None
  selector: { app: streamproc-runner }
  ports: [{ name: workers, port: 5555 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: runner }
spec:
  serviceName: runner
  replicas: 2 # runners
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: streamproc-runner } }
  template:
    metadata: { labels: { app: streamproc-runner } }
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: runner
          image: streamproc:cpu
          args:
            - run
            - /etc/streamproc/pipeline.toml
            - --share=$(INDEX)/2 # runners
            - --recorder=tcp://recorder:5556
            - --listen=tcp://0.0.0.0:5555
            - --workers=embed=0
            - --key=/keys/runner.secret
            - --http=0.0.0.0:9464
          env:
            - name: INDEX
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } }
          envFrom: [{ secretRef: { name: streamproc-environment, optional: true } }]
          resources: { requests: { cpu: "2", memory: 3Gi } }
          livenessProbe: { httpGet: { path: /alive, port: 9464 }, initialDelaySeconds: 20 }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/streamproc }
            - { name: keys, mountPath: /keys }
      volumes:
        - { name: pipeline, configMap: { name: streamproc-pipeline } }
        - name: keys
          secret:
            secretName: streamproc-keys
            items:
              - { key: runner.secret, path: runner.secret }
              - { key: worker.public, path: worker.public }
              - { key: recorder.public, path: recorder.public }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: embed }
spec:
  replicas: 1
  selector: { matchLabels: { app: streamproc-embed } }
  template:
    metadata: { labels: { app: streamproc-embed } }
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: embed
          image: streamproc:cuda
          args:
            - worker
            - embed
            - --pipeline=/etc/streamproc/pipeline.toml
            - --connect=tcp://runner-0.runner:5555,tcp://runner-1.runner:5555 # runners
            - --key=/keys/worker.secret
            - --device=cuda
          resources: { requests: { cpu: "2", memory: 4Gi }, limits: { nvidia.com/gpu: 1 } }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/streamproc }
            - { name: keys, mountPath: /keys }
      volumes:
        - { name: pipeline, configMap: { name: streamproc-pipeline } }
        - name: keys
          secret:
            secretName: streamproc-keys
            items:
              - { key: worker.secret, path: worker.secret }
              - { key: runner.public, path: runner.public }
---
apiVersion: v1
kind: Service
metadata: { name: recorder }
spec:
  selector: { app: streamproc-recorder }
  ports: [{ name: runners, port: 5556 }, { name: http, port: 9464 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: recorder }
spec:
  serviceName: recorder
  replicas: 1
  selector: { matchLabels: { app: streamproc-recorder } }
  template:
    metadata: { labels: { app: streamproc-recorder } }
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: recorder
          image: streamproc:cpu
          args:
            - record
            - /etc/streamproc/pipeline.toml
            - --listen=tcp://0.0.0.0:5556
            - --journal=/var/lib/streamproc/journal
            - --key=/keys/recorder.secret
            - --http=0.0.0.0:9464
          envFrom: [{ secretRef: { name: streamproc-environment, optional: true } }]
          resources: { requests: { cpu: 250m, memory: 512Mi } }
          livenessProbe: { httpGet: { path: /alive, port: 9464 }, initialDelaySeconds: 10 }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/streamproc }
            - { name: keys, mountPath: /keys }
            - { name: journal, mountPath: /var/lib/streamproc }
      volumes:
        - { name: pipeline, configMap: { name: streamproc-pipeline } }
        - name: keys
          secret:
            secretName: streamproc-keys
            items:
              - { key: recorder.secret, path: recorder.secret }
              - { key: runner.public, path: runner.public }
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 50Gi } } }
