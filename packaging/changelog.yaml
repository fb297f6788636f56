- semver: 0.3.0-1
  date: 2027-01-04T00:00:00Z
  packager: The Davit project <davit-project@users.noreply.github.com>
  deb:
    urgency: medium
    distributions: [unstable]
  changes:
    - note: Containers go on starting between a driver upgrade and the reboot.
    - note: The driver's files are below /usr/lib, where sandboxes and Proton find them.
    - note: davit ps shows which container has which device.
    - note: A container that asks for free devices gets its former ones at a restart.
    - note: No device is split that a container has or has reserved.
    - note: The service deletes the partition of a start that failed within seconds.
    - note: A limit in a user namespace is refused, and no longer ignored.
    - note: A snapshot that runs out of time or is interrupted is undone.
    - note: A provider's removal that was killed takes no other partition with it.
    - note: The service boots with the last good config if the config is broken.
    - note: davit cordon, uncordon, reset and forget take a card out of service and back.
    - note: A card keeps its number and identity when it or another one fails.
    - note: Lost, cordoned and hidden devices are refused with the reason.
    - note: Faults come from the kernel's log, and last until a reset or a reboot.
    - note: Unequal direct NVLinks are no fault, and the fabric's health is read.
    - note: In a confidential VM, Davit waits for nvidia-persistenced.
    - note: crun shows the hook's reason for a refusal under SELinux too.
    - note: Finds TPU7x and Neuron's links. generate loads nvidia-modeset too.
    - note: "[[declared]] takes optional_files, links and fabric."
    - note: A node is matched by its numbers, so a renamed one is never another card's.
    - note: "Go API: probe.Register adds a back end, and cdi.Edits gives devices' edits."
    - note: davit-nvidia-compat has nvidia-container-cli, for enroot, Pyxis and LXC.
    - note: Requests by mount, and variables for privileged containers only.
    - note: A pod whose image asks for all GPUs starts without one.
    - note: configure has the engine check its config, and makes Docker's --gpus work.
    - note: Removal names each container that will not start again.
    - note: Metrics by container and pod, with clocks, throttling, faults and ECC counts.
    - note: metrics --dcgm-names, a Grafana dashboard, alerts, and davit-metrics.service.
    - note: Serving metrics keeps no GPU open between scrapes.
    - note: Under DRA, pods show their devices' health, and sick devices are tainted.
    - note: The device plugin takes mofedEnabled, gdsEnabled, gdrcopyEnabled and imex.
    - note: The device plugin offers Neuron's cores, and labels nvidia.com/gpu.clique.
    - note: Commands and requests take linear time, up to 4,096 devices.
    - note: Of many mistakes in a Jetson's CSV file, only the first are named.
    - note: "Upgrade: Set a provider's list_env to mix whole devices with partitions."
    - note: "Upgrade: To name processes on a port for other hosts, add --processes."
    - note: "Upgrade: Give each container its own claim for a share of memory."
    - note: "Upgrade: Beside the GPU Operator, switch its operator-validator on again."
    - note: "Upgrade: With davit-nvidia-compat, the toolkit's config.toml holds."
    - note: "Upgrade: The service renews a spec that nvidia-ctk cdi generate wrote."
    - note: "Upgrade: On split cards, AMD_VISIBLE_DEVICES counts partitions. Use UUIDs."
    - note: "Upgrade: CUDA_VERSION alone asks for all. Set NVIDIA_VISIBLE_DEVICES=void."
    - note: "Upgrade: NVIDIA_DRIVER_CAPABILITIES narrows nothing. Use exclude_files."
    - note: "Upgrade: Xid 109 now counts, and 63 and 94 do not. See ignore_xids."
    - note: "Upgrade: davit reset clears an Xid. Restarting davit-kube no longer does."
    - note: "Upgrade: all is refused while a card is lost. Cordon that card to go on."
    - note: "Upgrade: Containers are refused while the driver or nvidia-uvm is down."
    - note: "Upgrade: With a GPU in MIG mode, name a MIG device, or add mig-config."
    - note: "Upgrade: Without a package, run davit generate, to record containers."
    - note: "Upgrade: Restart running containers with shared devices, to record them."
    - note: "Upgrade: A plain spec refuses exclusive devices, and kinds with a limit."
    - note: "Upgrade: gVisor and Kata are refused a driver's usual spec. Use plain_dir."
    - note: "Upgrade: A rootless runtime without an engine needs davit-runtime."
    - note: "Upgrade: Name devices in the annotation that has free:N, not in a variable."
    - note: "Upgrade: Resume a provider's workload before you snapshot it again."
    - note: "Upgrade: Fix a broken config first, or the service offers no device."
    - note: "Upgrade: A YAML spec may have 1 MiB. Use davit generate --format json."
    - note: "Upgrade: In LD_LIBRARY_PATH, change /run/davit/KIND/lib to /.davit/KIND/lib."
    - note: "From 0.1.0: davit-hook adopt is gone. Restart the prestart hook's containers."
    - note: "From 0.1.0: run davit generate with your flags, or put them under [specs]."
- semver: 0.2.0-1
  date: 2026-12-29T00:00:00Z
  packager: The Davit project <davit-project@users.noreply.github.com>
  deb:
    urgency: medium
    distributions: [unstable]
  changes:
    - note: Takes the place of nvidia-container-toolkit, with its variables and hooks.
    - note: The name davit.dev/gpu gives any vendor's GPU, or none if it is optional.
    - note: Memory limits that NVIDIA's driver or the dmem cgroup enforces.
    - note: Exclusive devices, and requests for free ones.
    - note: Finds Jetson, Gaudi, TPUs, RDMA cards and any render node without config.
    - note: Running containers keep their devices when systemd reloads.
    - note: The service waits for drivers at boot, and never undoes an rmmod.
    - note: "Kubernetes: a device plugin, node labels, time-slicing and a Helm chart."
    - note: "Security: driver files stay read-only where an image is on a read-only disk."
    - note: "Upgrade: Your config, state, specs and containers work as they are."
    - note: "Upgrade: davit.service is now enabled. systemctl disable switches it off."
    - note: "Upgrade: NVIDIA_GPU_MEMORY_LIMIT is now enforced, or refuses the start."
    - note: "Upgrade: Set share_parent_node if a provider's partitions need that node."
    - note: "Upgrade: Without a package, run davit-hook adopt before systemd reloads."
    - note: "Upgrade: In Kubernetes, apply the manifests again with the new image."
- semver: 0.1.0-1
  date: 2026-12-25T00:00:00Z
  packager: The Davit project <davit-project@users.noreply.github.com>
  deb:
    urgency: medium
    distributions: [unstable]
  changes:
    - note: First release.
