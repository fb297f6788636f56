package main

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

const kernelSucceeded = "the kernel's results are right"

// squares stores the square of each thread's number. It is PTX, so the driver's own compiler library is tried too.
const squares = `
.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 out) {
	.reg .b32 %r<3>;
	.reg .b64 %rd<5>;
	ld.param.u64 %rd1, [out];
	cvta.to.global.u64 %rd2, %rd1;
	mov.u32 %r1, %tid.x;
	mul.lo.u32 %r2, %r1, %r1;
	mul.wide.u32 %rd3, %r1, 4;
	add.s64 %rd4, %rd2, %rd3;
	st.global.u32 [%rd4], %r2;
	ret;
}
`

// cuda calls the driver API, and keeps the first error.
type cuda struct {
	library uintptr
	err     error
}

//go:uintptrescapes
func (c *cuda) call(name string, args ...uintptr) {
	if c.err != nil {
		return
	}
	var function uintptr
	if function, c.err = purego.Dlsym(c.library, name); c.err == nil {
		if result, _, _ := purego.SyscallN(function, args...); int32(result) != 0 {
			c.err = fmt.Errorf("%s gives CUDA error %d", name, int32(result))
		}
	}
}

func runKernel() error {
	runtime.LockOSThread() // a context belongs to a thread
	c := &cuda{}
	c.library, c.err = purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	const threads = 256
	var (
		count, device           int32
		context, module, kernel uintptr
		memory                  uintptr
		results                 [threads]uint32
	)
	source, name, parameters := []byte(squares+"\x00"), []byte("squares\x00"), [...]*uintptr{&memory}
	c.call("cuInit", 0)
	c.call("cuDeviceGetCount", uintptr(unsafe.Pointer(&count)))
	c.call("cuDeviceGet", uintptr(unsafe.Pointer(&device)), 0)
	c.call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&context)), 0, uintptr(device))
	c.call("cuModuleLoadData", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&source[0])))
	c.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(&name[0])))
	c.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&memory)), unsafe.Sizeof(results))
	c.call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, 0, uintptr(unsafe.Pointer(&parameters)), 0)
	c.call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&results)), memory, unsafe.Sizeof(results))
	if c.err != nil {
		return c.err
	}
	if count != 1 {
		return fmt.Errorf("CUDA sees %d devices, but the root was given one", count)
	}
	for i, got := range results {
		if got != uint32(i*i) {
			return fmt.Errorf("thread %d stored %d", i, got)
		}
	}
	fmt.Println(kernelSucceeded)
	return nil
}
