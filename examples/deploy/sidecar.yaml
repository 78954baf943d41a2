# A training job with a store beside it, for Kubernetes 1.29 or later. Replace the image with one
# that has the wheel and your programs.
apiVersion: batch/v1
kind: Job
metadata:
  name: training
spec:
  template:
    spec:
      restartPolicy: Never
      shareProcessNamespace: true # So that `tfplasma top` and errors can name the processes.
      securityContext: # One user for all, since only the store's may open the socket.
        runAsNonRoot: true
        runAsUser: 1000
      volumes:
        - name: tfplasma # Only the socket lies here. No /dev/shm is needed.
          emptyDir: {}
      initContainers:
        - name: store
          restartPolicy: Always # A sidecar: it starts before the others, and ends after them.
          image: &image example.com/training:1
          command: [tfplasma, store, --socket, $(TFPLASMA_SOCKET), --memory, 8GiB]
          env: &env
            - name: TFPLASMA_SOCKET
              value: /run/tfplasma/store.sock
          volumeMounts: &mounts
            - name: tfplasma
              mountPath: /run/tfplasma
          startupProbe:
            exec:
              command: [tfplasma, stat]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 30
          resources: # The objects are charged to this container.
            limits:
              memory: 9Gi
      containers:
        - name: loader
          image: *image
          command: [python, torch_loader.py, "10"]
          env: *env
          volumeMounts: *mounts
        - name: trainer
          image: *image
          command: [python, keras_trainer.py, "10"]
          env: *env
          volumeMounts: *mounts
