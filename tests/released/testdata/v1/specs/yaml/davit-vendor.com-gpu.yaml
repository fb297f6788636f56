---
cdiVersion: 0.7.0
kind: vendor.com/gpu
devices:
  - name: "0"
    annotations:
      model: Example Accelerator
      name: "0"
    containerEdits:
      deviceNodes:
        - path: /dev/vendor0
          hostPath: @HOST@/dev/vendor0
          fileMode: 438
  - name: all
    containerEdits:
      deviceNodes:
        - path: /dev/vendor0
          hostPath: @HOST@/dev/vendor0
          fileMode: 438
containerEdits:
  env:
    - VENDOR_HOME=/opt/vendor
  deviceNodes:
    - path: /dev/vendorctl
      hostPath: @HOST@/dev/vendorctl
      fileMode: 438
  hooks:
    - hookName: createContainer
      path: /usr/bin/davit-hook
      args:
        - davit-hook
        - apply
        - --rules
        - '{"format":1,"kind":"vendor.com/gpu","root":"@HOST@","sysRoot":"@HOST@","devRoot":"@HOST@","libraries":[{"dirs":["/opt/vendor/lib"],"names":["libvendor*.so*"],"required":true}],"programs":[{"dirs":["/opt/vendor/bin"],"names":["vendor-smi"],"required":true}],"files":[{"dirs":["/opt/vendor"],"names":["share"],"required":true}],"nodeLinks":["/dev/dri/by-path"],"requestEnv":"VENDOR_VISIBLE_DEVICES"}'
      env:
        - GOMAXPROCS=2
      timeout: 30
  mounts:
    - hostPath: tmpfs
      containerPath: /run/davit/vendor.com-gpu
      options:
        - nosuid
        - nodev
        - exec
        - mode=755
        - size=49216k
        - rprivate
      type: tmpfs
