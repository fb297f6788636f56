---
cdiVersion: 0.6.0
kind: davit.dev/gpu
devices:
  - name: "0"
    containerEdits:
      env:
        - DAVIT_HOST_GPUS=3
        - DAVIT_GPU_0=nvidia.com/gpu=0
        - NVIDIA_VISIBLE_DEVICES=void
      hooks:
        - hookName: createContainer
          path: /usr/bin/davit-hook
          args:
            - davit-hook
            - apply
            - --rules
            - '{"format":1,"kind":"nvidia.com/gpu","root":"@HOST@","sysRoot":"@HOST@","devRoot":"@HOST@","version":{"file":"/sys/module/nvidia/version","witness":"libnvidia-ml.so.{version}"},"companions":["libcuda.so.{version}","libnvidia-ptxjitcompiler.so.{version}","libnvidia-opencl.so.{version}","libnvcuvid.so.{version}","libnvidia-encode.so.{version}","libGLX_nvidia.so.{version}","libEGL_nvidia.so.{version}"],"libraries":[{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["*.so.{version}","libnvidia-egl-*.so.*","libnvidia-nvvm70.so.*","libnvidia-api.so.*"]},{"dirs":["/usr/lib/x86_64-linux-gnu/vdpau","/usr/lib/x86_64-linux-gnu/nvidia/current/vdpau"],"names":["*.so.{version}"]},{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["libcuda.so.{version}"],"required":true}],"libraries32":[{"dirs":["/usr/lib/i386-linux-gnu","/usr/lib/i386-linux-gnu/nvidia/current","/usr/lib32","/usr/lib"],"names":["*.so.{version}"]}],"staleDirs":["/usr/local/cuda*/compat","{libdir}/nvidia/current"],"plainLinks":[{"path":"/usr/local/nvidia/lib64/libcuda.so.1","target":"libcuda.so.1"},{"path":"/usr/local/nvidia/lib64/libcuda.so","target":"libcuda.so.1"}],"programs":[{"dirs":["/usr/bin","/usr/local/bin","/usr/sbin","/usr/local/nvidia/bin"],"names":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","nvidia-cuda-mps-control","nvidia-cuda-mps-server","nvidia-imex","nvidia-imex-ctl","nvidia-xconfig"]}],"files":[{"dirs":["/lib/firmware/updates/{kernel}/nvidia/{version}","/lib/firmware/updates/nvidia/{version}","/lib/firmware/{kernel}/nvidia/{version}","/lib/firmware/nvidia/{version}"],"names":["*"],"into":"/lib/firmware/nvidia/{version}","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["vulkan/icd.d/nvidia_*.json","vulkan/implicit_layer.d/nvidia_layers.json","OpenCL/vendors/nvidia.icd"],"into":"/etc","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["glvnd/egl_vendor.d/10_nvidia.json","egl/egl_external_platform.d/*_nvidia_*.json","nvidia/nvoptix.bin","X11/xorg.conf.d/*nvidia*.conf"],"into":"/usr/share","type":"file"},{"dirs":["/usr/lib/x86_64-linux-gnu/nvidia/xorg","/usr/lib/x86_64-linux-gnu/nvidia/current/nvidia/xorg","/usr/lib/xorg/modules/drivers","/usr/lib/xorg/modules/extensions","/usr/lib64/xorg/modules/drivers","/usr/lib64/xorg/modules/extensions"],"names":["nvidia_drv.so","libglxserver_nvidia.so","libglxserver_nvidia.so.{version}"],"type":"file"},{"dirs":["/run","/var/run"],"names":["nvidia-persistenced/socket","nvidia-fabricmanager/socket"],"into":"/run","writable":true,"type":"socket"},{"dirs":["/tmp"],"names":["nvidia-mps"],"writable":true,"type":"folder"}],"links":[{"path":"libcuda.so","target":"libcuda.so.1"},{"path":"libnvidia-ml.so","target":"libnvidia-ml.so.1"},{"path":"libGLX_indirect.so.0","target":"libGLX_nvidia.so.0"},{"path":"libnvidia-opticalflow.so","target":"libnvidia-opticalflow.so.1"},{"path":"libnvidia-vulkan-producer.so","target":"libnvidia-vulkan-producer.so.{version}"},{"path":"{libdir}/gbm/nvidia-drm_gbm.so","target":"libnvidia-allocator.so.1"},{"path":"{libdir}/vdpau/libvdpau_nvidia.so.1","target":"libvdpau_nvidia.so.1"},{"path":"libvdpau_nvidia.so","target":"libvdpau_nvidia.so.1"}],"nodeLinks":["/dev/dri/by-path"],"nodeMasks":[{"prefix":"/dev/nvidia","path":"/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf","text":"{\"rules\":[{\"pattern\":[],\"profile\":\"davit\"}],\"profiles\":[{\"name\":\"davit\",\"settings\":[\"EGLVisibleDGPUDevices\",0x{mask}]}]}"}],"rewrites":[{"path":"/proc/driver/nvidia/params","from":"ModifyDeviceFiles: 1","to":"ModifyDeviceFiles: 0"}],"newer":{"dir":"/usr/local/cuda/compat","library":"libcuda.so.{version}","note":".note.cuda.fwd_compatibility","noteKey":"Driver"},"groups":{"compute":["libcuda*","libnvidia-opencl.*","nvidia.icd","nvidia-cuda-mps-*","nvidia-mps"],"display":["nvidia-xconfig","nvidia_drv.so","libglxserver_nvidia.so*","*nvidia*.conf","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"graphics":["libnvoptix.*","nvoptix.bin","libnvidia-rtcore.*","libnvidia-fbc.*","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"ngx":["libnvidia-ngx.*"],"utility":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","libnvidia-ml.*","libnvidia-cfg.*"],"video":["libcuda.*","libvdpau_nvidia.*","libnvidia-encode.*","libnvidia-opticalflow.*","libnvcuvid.*"]},"facts":[{"values":{"arch":"9.0","brand":"nvidia","cuda":"12.4"}}]}'
          env:
            - GOMAXPROCS=2
          timeout: 30
      mounts:
        - hostPath: @HOST@/dev/nvidiactl
          containerPath: /dev/nvidiactl
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm
          containerPath: /dev/nvidia-uvm
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm-tools
          containerPath: /dev/nvidia-uvm-tools
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-modeset
          containerPath: /dev/nvidia-modeset
          options:
            - bind
            - nosuid
        - hostPath: tmpfs
          containerPath: /.davit/nvidia.com-gpu
          options:
            - nosuid
            - nodev
            - exec
            - mode=755
            - size=49216k
            - rprivate
          type: tmpfs
        - hostPath: @HOST@/dev/nvidia1
          containerPath: /dev/nvidia1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card1
          containerPath: /dev/dri/card1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD128
          containerPath: /dev/dri/renderD128
          options:
            - bind
            - nosuid
  - name: "1"
    containerEdits:
      env:
        - DAVIT_HOST_GPUS=3
        - DAVIT_GPU_1=nvidia.com/gpu=1
        - NVIDIA_VISIBLE_DEVICES=void
      hooks:
        - hookName: createContainer
          path: /usr/bin/davit-hook
          args:
            - davit-hook
            - apply
            - --rules
            - '{"format":1,"kind":"nvidia.com/gpu","root":"@HOST@","sysRoot":"@HOST@","devRoot":"@HOST@","version":{"file":"/sys/module/nvidia/version","witness":"libnvidia-ml.so.{version}"},"companions":["libcuda.so.{version}","libnvidia-ptxjitcompiler.so.{version}","libnvidia-opencl.so.{version}","libnvcuvid.so.{version}","libnvidia-encode.so.{version}","libGLX_nvidia.so.{version}","libEGL_nvidia.so.{version}"],"libraries":[{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["*.so.{version}","libnvidia-egl-*.so.*","libnvidia-nvvm70.so.*","libnvidia-api.so.*"]},{"dirs":["/usr/lib/x86_64-linux-gnu/vdpau","/usr/lib/x86_64-linux-gnu/nvidia/current/vdpau"],"names":["*.so.{version}"]},{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["libcuda.so.{version}"],"required":true}],"libraries32":[{"dirs":["/usr/lib/i386-linux-gnu","/usr/lib/i386-linux-gnu/nvidia/current","/usr/lib32","/usr/lib"],"names":["*.so.{version}"]}],"staleDirs":["/usr/local/cuda*/compat","{libdir}/nvidia/current"],"plainLinks":[{"path":"/usr/local/nvidia/lib64/libcuda.so.1","target":"libcuda.so.1"},{"path":"/usr/local/nvidia/lib64/libcuda.so","target":"libcuda.so.1"}],"programs":[{"dirs":["/usr/bin","/usr/local/bin","/usr/sbin","/usr/local/nvidia/bin"],"names":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","nvidia-cuda-mps-control","nvidia-cuda-mps-server","nvidia-imex","nvidia-imex-ctl","nvidia-xconfig"]}],"files":[{"dirs":["/lib/firmware/updates/{kernel}/nvidia/{version}","/lib/firmware/updates/nvidia/{version}","/lib/firmware/{kernel}/nvidia/{version}","/lib/firmware/nvidia/{version}"],"names":["*"],"into":"/lib/firmware/nvidia/{version}","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["vulkan/icd.d/nvidia_*.json","vulkan/implicit_layer.d/nvidia_layers.json","OpenCL/vendors/nvidia.icd"],"into":"/etc","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["glvnd/egl_vendor.d/10_nvidia.json","egl/egl_external_platform.d/*_nvidia_*.json","nvidia/nvoptix.bin","X11/xorg.conf.d/*nvidia*.conf"],"into":"/usr/share","type":"file"},{"dirs":["/usr/lib/x86_64-linux-gnu/nvidia/xorg","/usr/lib/x86_64-linux-gnu/nvidia/current/nvidia/xorg","/usr/lib/xorg/modules/drivers","/usr/lib/xorg/modules/extensions","/usr/lib64/xorg/modules/drivers","/usr/lib64/xorg/modules/extensions"],"names":["nvidia_drv.so","libglxserver_nvidia.so","libglxserver_nvidia.so.{version}"],"type":"file"},{"dirs":["/run","/var/run"],"names":["nvidia-persistenced/socket","nvidia-fabricmanager/socket"],"into":"/run","writable":true,"type":"socket"},{"dirs":["/tmp"],"names":["nvidia-mps"],"writable":true,"type":"folder"}],"links":[{"path":"libcuda.so","target":"libcuda.so.1"},{"path":"libnvidia-ml.so","target":"libnvidia-ml.so.1"},{"path":"libGLX_indirect.so.0","target":"libGLX_nvidia.so.0"},{"path":"libnvidia-opticalflow.so","target":"libnvidia-opticalflow.so.1"},{"path":"libnvidia-vulkan-producer.so","target":"libnvidia-vulkan-producer.so.{version}"},{"path":"{libdir}/gbm/nvidia-drm_gbm.so","target":"libnvidia-allocator.so.1"},{"path":"{libdir}/vdpau/libvdpau_nvidia.so.1","target":"libvdpau_nvidia.so.1"},{"path":"libvdpau_nvidia.so","target":"libvdpau_nvidia.so.1"}],"nodeLinks":["/dev/dri/by-path"],"nodeMasks":[{"prefix":"/dev/nvidia","path":"/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf","text":"{\"rules\":[{\"pattern\":[],\"profile\":\"davit\"}],\"profiles\":[{\"name\":\"davit\",\"settings\":[\"EGLVisibleDGPUDevices\",0x{mask}]}]}"}],"rewrites":[{"path":"/proc/driver/nvidia/params","from":"ModifyDeviceFiles: 1","to":"ModifyDeviceFiles: 0"}],"newer":{"dir":"/usr/local/cuda/compat","library":"libcuda.so.{version}","note":".note.cuda.fwd_compatibility","noteKey":"Driver"},"groups":{"compute":["libcuda*","libnvidia-opencl.*","nvidia.icd","nvidia-cuda-mps-*","nvidia-mps"],"display":["nvidia-xconfig","nvidia_drv.so","libglxserver_nvidia.so*","*nvidia*.conf","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"graphics":["libnvoptix.*","nvoptix.bin","libnvidia-rtcore.*","libnvidia-fbc.*","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"ngx":["libnvidia-ngx.*"],"utility":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","libnvidia-ml.*","libnvidia-cfg.*"],"video":["libcuda.*","libvdpau_nvidia.*","libnvidia-encode.*","libnvidia-opticalflow.*","libnvcuvid.*"]},"facts":[{"values":{"arch":"9.0","brand":"nvidia","cuda":"12.4"}}]}'
          env:
            - GOMAXPROCS=2
          timeout: 30
      mounts:
        - hostPath: @HOST@/dev/nvidiactl
          containerPath: /dev/nvidiactl
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm
          containerPath: /dev/nvidia-uvm
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm-tools
          containerPath: /dev/nvidia-uvm-tools
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-modeset
          containerPath: /dev/nvidia-modeset
          options:
            - bind
            - nosuid
        - hostPath: tmpfs
          containerPath: /.davit/nvidia.com-gpu
          options:
            - nosuid
            - nodev
            - exec
            - mode=755
            - size=49216k
            - rprivate
          type: tmpfs
        - hostPath: @HOST@/dev/nvidia0
          containerPath: /dev/nvidia0
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card2
          containerPath: /dev/dri/card2
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD129
          containerPath: /dev/dri/renderD129
          options:
            - bind
            - nosuid
  - name: "2"
    containerEdits:
      env:
        - DAVIT_HOST_GPUS=3
        - DAVIT_GPU_2=vendor.com/gpu=0
        - VENDOR_HOME=/opt/vendor
      deviceNodes:
        - path: /dev/vendorctl
          hostPath: @HOST@/dev/vendorctl
          fileMode: 438
        - path: /dev/vendor0
          hostPath: @HOST@/dev/vendor0
          fileMode: 438
      mounts:
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/x86_64-linux-gnu/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib64/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/bin/vendor-smi
          containerPath: /usr/bin/vendor-smi
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/share
          containerPath: /opt/vendor/share
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
  - name: all
    containerEdits:
      env:
        - DAVIT_HOST_GPUS=3
        - DAVIT_GPU_0=nvidia.com/gpu=0
        - DAVIT_GPU_1=nvidia.com/gpu=1
        - DAVIT_GPU_2=vendor.com/gpu=0
        - NVIDIA_VISIBLE_DEVICES=void
        - VENDOR_HOME=/opt/vendor
      deviceNodes:
        - path: /dev/vendorctl
          hostPath: @HOST@/dev/vendorctl
          fileMode: 438
        - path: /dev/vendor0
          hostPath: @HOST@/dev/vendor0
          fileMode: 438
      hooks:
        - hookName: createContainer
          path: /usr/bin/davit-hook
          args:
            - davit-hook
            - apply
            - --rules
            - '{"format":1,"kind":"nvidia.com/gpu","root":"@HOST@","sysRoot":"@HOST@","devRoot":"@HOST@","version":{"file":"/sys/module/nvidia/version","witness":"libnvidia-ml.so.{version}"},"companions":["libcuda.so.{version}","libnvidia-ptxjitcompiler.so.{version}","libnvidia-opencl.so.{version}","libnvcuvid.so.{version}","libnvidia-encode.so.{version}","libGLX_nvidia.so.{version}","libEGL_nvidia.so.{version}"],"libraries":[{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["*.so.{version}","libnvidia-egl-*.so.*","libnvidia-nvvm70.so.*","libnvidia-api.so.*"]},{"dirs":["/usr/lib/x86_64-linux-gnu/vdpau","/usr/lib/x86_64-linux-gnu/nvidia/current/vdpau"],"names":["*.so.{version}"]},{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["libcuda.so.{version}"],"required":true}],"libraries32":[{"dirs":["/usr/lib/i386-linux-gnu","/usr/lib/i386-linux-gnu/nvidia/current","/usr/lib32","/usr/lib"],"names":["*.so.{version}"]}],"staleDirs":["/usr/local/cuda*/compat","{libdir}/nvidia/current"],"plainLinks":[{"path":"/usr/local/nvidia/lib64/libcuda.so.1","target":"libcuda.so.1"},{"path":"/usr/local/nvidia/lib64/libcuda.so","target":"libcuda.so.1"}],"programs":[{"dirs":["/usr/bin","/usr/local/bin","/usr/sbin","/usr/local/nvidia/bin"],"names":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","nvidia-cuda-mps-control","nvidia-cuda-mps-server","nvidia-imex","nvidia-imex-ctl","nvidia-xconfig"]}],"files":[{"dirs":["/lib/firmware/updates/{kernel}/nvidia/{version}","/lib/firmware/updates/nvidia/{version}","/lib/firmware/{kernel}/nvidia/{version}","/lib/firmware/nvidia/{version}"],"names":["*"],"into":"/lib/firmware/nvidia/{version}","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["vulkan/icd.d/nvidia_*.json","vulkan/implicit_layer.d/nvidia_layers.json","OpenCL/vendors/nvidia.icd"],"into":"/etc","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["glvnd/egl_vendor.d/10_nvidia.json","egl/egl_external_platform.d/*_nvidia_*.json","nvidia/nvoptix.bin","X11/xorg.conf.d/*nvidia*.conf"],"into":"/usr/share","type":"file"},{"dirs":["/usr/lib/x86_64-linux-gnu/nvidia/xorg","/usr/lib/x86_64-linux-gnu/nvidia/current/nvidia/xorg","/usr/lib/xorg/modules/drivers","/usr/lib/xorg/modules/extensions","/usr/lib64/xorg/modules/drivers","/usr/lib64/xorg/modules/extensions"],"names":["nvidia_drv.so","libglxserver_nvidia.so","libglxserver_nvidia.so.{version}"],"type":"file"},{"dirs":["/run","/var/run"],"names":["nvidia-persistenced/socket","nvidia-fabricmanager/socket"],"into":"/run","writable":true,"type":"socket"},{"dirs":["/tmp"],"names":["nvidia-mps"],"writable":true,"type":"folder"}],"links":[{"path":"libcuda.so","target":"libcuda.so.1"},{"path":"libnvidia-ml.so","target":"libnvidia-ml.so.1"},{"path":"libGLX_indirect.so.0","target":"libGLX_nvidia.so.0"},{"path":"libnvidia-opticalflow.so","target":"libnvidia-opticalflow.so.1"},{"path":"libnvidia-vulkan-producer.so","target":"libnvidia-vulkan-producer.so.{version}"},{"path":"{libdir}/gbm/nvidia-drm_gbm.so","target":"libnvidia-allocator.so.1"},{"path":"{libdir}/vdpau/libvdpau_nvidia.so.1","target":"libvdpau_nvidia.so.1"},{"path":"libvdpau_nvidia.so","target":"libvdpau_nvidia.so.1"}],"nodeLinks":["/dev/dri/by-path"],"nodeMasks":[{"prefix":"/dev/nvidia","path":"/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf","text":"{\"rules\":[{\"pattern\":[],\"profile\":\"davit\"}],\"profiles\":[{\"name\":\"davit\",\"settings\":[\"EGLVisibleDGPUDevices\",0x{mask}]}]}"}],"rewrites":[{"path":"/proc/driver/nvidia/params","from":"ModifyDeviceFiles: 1","to":"ModifyDeviceFiles: 0"}],"newer":{"dir":"/usr/local/cuda/compat","library":"libcuda.so.{version}","note":".note.cuda.fwd_compatibility","noteKey":"Driver"},"groups":{"compute":["libcuda*","libnvidia-opencl.*","nvidia.icd","nvidia-cuda-mps-*","nvidia-mps"],"display":["nvidia-xconfig","nvidia_drv.so","libglxserver_nvidia.so*","*nvidia*.conf","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"graphics":["libnvoptix.*","nvoptix.bin","libnvidia-rtcore.*","libnvidia-fbc.*","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"ngx":["libnvidia-ngx.*"],"utility":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","libnvidia-ml.*","libnvidia-cfg.*"],"video":["libcuda.*","libvdpau_nvidia.*","libnvidia-encode.*","libnvidia-opticalflow.*","libnvcuvid.*"]},"facts":[{"values":{"arch":"9.0","brand":"nvidia","cuda":"12.4"}}]}'
          env:
            - GOMAXPROCS=2
          timeout: 30
      mounts:
        - hostPath: @HOST@/dev/nvidiactl
          containerPath: /dev/nvidiactl
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm
          containerPath: /dev/nvidia-uvm
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm-tools
          containerPath: /dev/nvidia-uvm-tools
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-modeset
          containerPath: /dev/nvidia-modeset
          options:
            - bind
            - nosuid
        - hostPath: tmpfs
          containerPath: /.davit/nvidia.com-gpu
          options:
            - nosuid
            - nodev
            - exec
            - mode=755
            - size=49216k
            - rprivate
          type: tmpfs
        - hostPath: @HOST@/dev/nvidia1
          containerPath: /dev/nvidia1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card1
          containerPath: /dev/dri/card1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD128
          containerPath: /dev/dri/renderD128
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia0
          containerPath: /dev/nvidia0
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card2
          containerPath: /dev/dri/card2
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD129
          containerPath: /dev/dri/renderD129
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/x86_64-linux-gnu/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib64/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/bin/vendor-smi
          containerPath: /usr/bin/vendor-smi
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/share
          containerPath: /opt/vendor/share
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
  - name: optional
    containerEdits:
      env:
        - DAVIT_HOST_GPUS=3
        - DAVIT_GPU_0=nvidia.com/gpu=0
        - DAVIT_GPU_1=nvidia.com/gpu=1
        - DAVIT_GPU_2=vendor.com/gpu=0
        - NVIDIA_VISIBLE_DEVICES=void
        - VENDOR_HOME=/opt/vendor
      deviceNodes:
        - path: /dev/vendorctl
          hostPath: @HOST@/dev/vendorctl
          fileMode: 438
        - path: /dev/vendor0
          hostPath: @HOST@/dev/vendor0
          fileMode: 438
      hooks:
        - hookName: createContainer
          path: /usr/bin/davit-hook
          args:
            - davit-hook
            - apply
            - --rules
            - '{"format":1,"kind":"nvidia.com/gpu","root":"@HOST@","sysRoot":"@HOST@","devRoot":"@HOST@","version":{"file":"/sys/module/nvidia/version","witness":"libnvidia-ml.so.{version}"},"companions":["libcuda.so.{version}","libnvidia-ptxjitcompiler.so.{version}","libnvidia-opencl.so.{version}","libnvcuvid.so.{version}","libnvidia-encode.so.{version}","libGLX_nvidia.so.{version}","libEGL_nvidia.so.{version}"],"libraries":[{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["*.so.{version}","libnvidia-egl-*.so.*","libnvidia-nvvm70.so.*","libnvidia-api.so.*"]},{"dirs":["/usr/lib/x86_64-linux-gnu/vdpau","/usr/lib/x86_64-linux-gnu/nvidia/current/vdpau"],"names":["*.so.{version}"]},{"dirs":["/usr/lib/x86_64-linux-gnu","/usr/lib/x86_64-linux-gnu/nvidia/current"],"names":["libcuda.so.{version}"],"required":true}],"libraries32":[{"dirs":["/usr/lib/i386-linux-gnu","/usr/lib/i386-linux-gnu/nvidia/current","/usr/lib32","/usr/lib"],"names":["*.so.{version}"]}],"staleDirs":["/usr/local/cuda*/compat","{libdir}/nvidia/current"],"plainLinks":[{"path":"/usr/local/nvidia/lib64/libcuda.so.1","target":"libcuda.so.1"},{"path":"/usr/local/nvidia/lib64/libcuda.so","target":"libcuda.so.1"}],"programs":[{"dirs":["/usr/bin","/usr/local/bin","/usr/sbin","/usr/local/nvidia/bin"],"names":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","nvidia-cuda-mps-control","nvidia-cuda-mps-server","nvidia-imex","nvidia-imex-ctl","nvidia-xconfig"]}],"files":[{"dirs":["/lib/firmware/updates/{kernel}/nvidia/{version}","/lib/firmware/updates/nvidia/{version}","/lib/firmware/{kernel}/nvidia/{version}","/lib/firmware/nvidia/{version}"],"names":["*"],"into":"/lib/firmware/nvidia/{version}","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["vulkan/icd.d/nvidia_*.json","vulkan/implicit_layer.d/nvidia_layers.json","OpenCL/vendors/nvidia.icd"],"into":"/etc","type":"file"},{"dirs":["/etc","/usr/local/share","/usr/share","/usr/local/nvidia"],"names":["glvnd/egl_vendor.d/10_nvidia.json","egl/egl_external_platform.d/*_nvidia_*.json","nvidia/nvoptix.bin","X11/xorg.conf.d/*nvidia*.conf"],"into":"/usr/share","type":"file"},{"dirs":["/usr/lib/x86_64-linux-gnu/nvidia/xorg","/usr/lib/x86_64-linux-gnu/nvidia/current/nvidia/xorg","/usr/lib/xorg/modules/drivers","/usr/lib/xorg/modules/extensions","/usr/lib64/xorg/modules/drivers","/usr/lib64/xorg/modules/extensions"],"names":["nvidia_drv.so","libglxserver_nvidia.so","libglxserver_nvidia.so.{version}"],"type":"file"},{"dirs":["/run","/var/run"],"names":["nvidia-persistenced/socket","nvidia-fabricmanager/socket"],"into":"/run","writable":true,"type":"socket"},{"dirs":["/tmp"],"names":["nvidia-mps"],"writable":true,"type":"folder"}],"links":[{"path":"libcuda.so","target":"libcuda.so.1"},{"path":"libnvidia-ml.so","target":"libnvidia-ml.so.1"},{"path":"libGLX_indirect.so.0","target":"libGLX_nvidia.so.0"},{"path":"libnvidia-opticalflow.so","target":"libnvidia-opticalflow.so.1"},{"path":"libnvidia-vulkan-producer.so","target":"libnvidia-vulkan-producer.so.{version}"},{"path":"{libdir}/gbm/nvidia-drm_gbm.so","target":"libnvidia-allocator.so.1"},{"path":"{libdir}/vdpau/libvdpau_nvidia.so.1","target":"libvdpau_nvidia.so.1"},{"path":"libvdpau_nvidia.so","target":"libvdpau_nvidia.so.1"}],"nodeLinks":["/dev/dri/by-path"],"nodeMasks":[{"prefix":"/dev/nvidia","path":"/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf","text":"{\"rules\":[{\"pattern\":[],\"profile\":\"davit\"}],\"profiles\":[{\"name\":\"davit\",\"settings\":[\"EGLVisibleDGPUDevices\",0x{mask}]}]}"}],"rewrites":[{"path":"/proc/driver/nvidia/params","from":"ModifyDeviceFiles: 1","to":"ModifyDeviceFiles: 0"}],"newer":{"dir":"/usr/local/cuda/compat","library":"libcuda.so.{version}","note":".note.cuda.fwd_compatibility","noteKey":"Driver"},"groups":{"compute":["libcuda*","libnvidia-opencl.*","nvidia.icd","nvidia-cuda-mps-*","nvidia-mps"],"display":["nvidia-xconfig","nvidia_drv.so","libglxserver_nvidia.so*","*nvidia*.conf","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"graphics":["libnvoptix.*","nvoptix.bin","libnvidia-rtcore.*","libnvidia-fbc.*","/dev/dri/*","nvidia-modeset","libGL*","libEGL*","libnvidia-egl*","libnvidia-gl*","10_nvidia.json","*_nvidia_*.json","nvidia_*.json"],"ngx":["libnvidia-ngx.*"],"utility":["nvidia-smi","nvidia-debugdump","nvidia-persistenced","libnvidia-ml.*","libnvidia-cfg.*"],"video":["libcuda.*","libvdpau_nvidia.*","libnvidia-encode.*","libnvidia-opticalflow.*","libnvcuvid.*"]},"facts":[{"values":{"arch":"9.0","brand":"nvidia","cuda":"12.4"}}]}'
          env:
            - GOMAXPROCS=2
          timeout: 30
      mounts:
        - hostPath: @HOST@/dev/nvidiactl
          containerPath: /dev/nvidiactl
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm
          containerPath: /dev/nvidia-uvm
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-uvm-tools
          containerPath: /dev/nvidia-uvm-tools
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia-modeset
          containerPath: /dev/nvidia-modeset
          options:
            - bind
            - nosuid
        - hostPath: tmpfs
          containerPath: /.davit/nvidia.com-gpu
          options:
            - nosuid
            - nodev
            - exec
            - mode=755
            - size=49216k
            - rprivate
          type: tmpfs
        - hostPath: @HOST@/dev/nvidia1
          containerPath: /dev/nvidia1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card1
          containerPath: /dev/dri/card1
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD128
          containerPath: /dev/dri/renderD128
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/nvidia0
          containerPath: /dev/nvidia0
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/card2
          containerPath: /dev/dri/card2
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/dev/dri/renderD129
          containerPath: /dev/dri/renderD129
          options:
            - bind
            - nosuid
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/x86_64-linux-gnu/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/lib/libvendor.so.1.2.3
          containerPath: /usr/lib64/libvendor.so.1
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/bin/vendor-smi
          containerPath: /usr/bin/vendor-smi
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
        - hostPath: @HOST@/opt/vendor/share
          containerPath: /opt/vendor/share
          options:
            - ro
            - nosuid
            - nodev
            - bind
            - rprivate
