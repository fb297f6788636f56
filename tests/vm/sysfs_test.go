package vm

// testWithoutConfig has the kernel's own drivers make a render node and an RDMA card.
// The first render node is the NVIDIA card's.
func testWithoutConfig(g guest) {
	const specs = "/run/cdi/davit-davit.dev-"
	g.must(`modprobe --all vgem dummy rdma_rxe rdma_ucm
		ip link add lan type dummy; ip address add 192.0.2.1/24 dev lan; ip link set lan up
		rdma link add rxe0 type rxe netdev lan`)
	g.eventually("grep -qs renderD129 " + specs + "render.json && grep -qs rdma_cm " + specs + "rdma.json")
	g.must("! grep renderD128 " + specs + "render.json")
	g.says("davit list --json --kind davit.dev/rdma", `"name": "rxe0"`, `"state": "active"`)

	// The guest's own programs stand in for an image's.
	g.must(`mkdir -p /var/tmp/verbs/{usr,etc/libibverbs.d}; cp -a /bin /lib /lib64 /var/tmp/verbs`)
	const run = "podman run --rm --network=none -v /usr:/usr:ro -v /etc/libibverbs.d:/etc/libibverbs.d:ro "
	const program = ` --rootfs /var/tmp/verbs sh -c ': <>/dev/dri/renderD129 && : <>/dev/infiniband/rdma_cm && ibv_devinfo'`
	g.says(run+"--device=davit.dev/render=0 --device=davit.dev/rdma=rxe0"+program, "hca_id:\trxe0", "PORT_ACTIVE")
	g.says(run+"--rootfs /var/tmp/verbs ibv_devinfo", "No IB devices found")

	g.must("rdma dev set rxe0 name renamed")
	g.eventually("grep -qs renamed " + specs + "rdma.json")
	g.must("rdma link delete renamed; rmmod vgem")
	g.eventually("test ! -e " + specs + "rdma.json && test ! -e " + specs + "render.json")
}
