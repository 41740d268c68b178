# One pod on each of four nodes. Rank 0 prints the table:
#   kubectl logs --tail=-1 -l job-name=aiobench,batch.kubernetes.io/job-completion-index=0
apiVersion: batch/v1
kind: Job
metadata:
  name: aiobench
spec:
  completionMode: Indexed
  # These two and --world-size must be equal, since all ranks run at once.
  completions: 4
  parallelism: 4
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: aiobench
    spec:
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: aiobench
      containers:
        - name: aiobench
          image: your-registry/aiobench
          command: [aiobench, sweep, /nvme]
          args:
            - --world-size=4
            - --run-id=$(JOB_UID)
            - --log-dir=/shared/aiobench-logs
            - --sync-timeout=10m
            - --keep-going
          env:
            - name: JOB_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            # The logs then name the node, and not the pod.
            - name: AIOBENCH_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          volumeMounts:
            - {name: nvme, mountPath: /nvme}
            - {name: shared, mountPath: /shared}
      volumes:
        - name: nvme
          hostPath: {path: /mnt/nvme, type: Directory}
        - name: shared
          persistentVolumeClaim: {claimName: your-read-write-many-claim}
