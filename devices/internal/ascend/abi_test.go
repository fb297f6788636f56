package ascend

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/davit-project/davit/tests/abitest"
)

func TestDCMIHeader(t *testing.T) {
	abitest.Check(t, "dcmi", abitest.Binding{
		Headers: []string{"dcmi_interface_api.h", "dcmi_interface_api_v2.h"},
		Structs: map[string]reflect.Type{
			"struct dcmi_chip_info_v2":         reflect.TypeFor[chipInfo](),
			"struct dcmi_pcie_info_all":        reflect.TypeFor[pcieInfo](),
			"struct dcmi_die_id":               reflect.TypeFor[dieID](),
			"struct dcmi_ecc_info":             reflect.TypeFor[eccInfo](),
			"struct dcmi_hbm_info":             reflect.TypeFor[hbmInfo](),
			"struct dcmi_get_memory_info_stru": reflect.TypeFor[ddrInfo](),
			"struct dcmi_proc_mem_info":        reflect.TypeFor[processInfo](),
			"struct dcmi_computing_resource":   reflect.TypeFor[computeResource](),
			"struct dcmi_soc_total_resource":   reflect.TypeFor[totalResource](),
			"struct dcmi_soc_free_resource":    reflect.TypeFor[freeResource](),
			"struct dcmi_vdev_query_stru":      reflect.TypeFor[vnpuInfo](),
			"struct dcmi_create_vdev_res_stru": reflect.TypeFor[vnpuRequest](),
			"struct dcmi_create_vdev_out":      reflect.TypeFor[vnpuCreated](),
		},
		Constants: map[string]int64{
			"DCMI_MAIN_CMD_VDEV_MNG": commandVNPU,
			"VDIE":                   dieVirtual,
			"DCMI_DEVICE_TYPE_DDR":   memoryDDR,
			"DCMI_DEVICE_TYPE_HBM":   memoryHBM,
		},
		Functions: map[string]string{
			"dcmi_get_card_list":            "int(int *, int *, int)",
			"dcmiv2_get_device_list":        "int(int *, int *, int)",
			"dcmi_get_device_logic_id":      "int(int *, int, int)",
			"dcmi_set_destroy_vdevice":      "int(int, int, unsigned)",
			"dcmi_get_device_resource_info": "int(int, int, struct dcmi_proc_mem_info *, int *)",
		},
	})
}

// The driver's own copy of the header has a shorter dcmi_ecc_info.
func TestDriversDCMIHeader(t *testing.T) {
	abitest.Check(t, "dcmi-driver", abitest.Binding{
		Headers: []string{"dsmi_common_interface_custom.h", "dcmi_interface_api.h"},
		Structs: map[string]reflect.Type{"struct dcmi_board_info": reflect.TypeFor[boardInfo]()},
		Constants: map[string]int64{
			"offsetof(struct dcmi_ecc_info, double_bit_error_cnt)": doubleBitOffset,
			"INBAND_CHANNEL":                  inBand,
			"DCMI_ERR_CODE_RESOURCE_OCCUPIED": int64(busy),
		},
		Functions: map[string]string{
			"dcmi_get_vdevice_mode":          "int(int *)",
			"dcmi_set_device_reset":          "int(int, int, enum dcmi_reset_channel)",
			"dcmiv2_reset_device":            "int(int, enum dcmi_reset_channel)",
			"dcmi_get_device_board_info":     "int(int, int, struct dcmi_board_info *)",
			"dcmi_get_netdev_brother_device": "int(int, int, int *)",
		},
	})
}

const doubleBitOffset = int64(unsafe.Offsetof(eccInfo{}.DoubleBit))

func TestCANNHeader(t *testing.T) {
	abitest.Check(t, "cann", abitest.Binding{
		Headers: []string{
			"runtime/dev.h", "runtime/event.h", "runtime/rts/rts_device.h", "rt_inner_device.h",
			"ascend_hal_base.h", "rt_error_codes.h",
		},
		CPlusPlus: true,
		Structs:   map[string]reflect.Type{"rtDmsFaultEvent": reflect.TypeFor[faultEvent]()},
		Constants: map[string]int64{
			"RT_MODULE_TYPE_AICPU":                moduleAICPU,
			"RT_MODULE_TYPE_AICORE":               moduleAICore,
			"RT_MODULE_TYPE_PCIE":                 modulePCIe,
			"RT_MODULE_TYPE_VECTOR_CORE":          moduleVectorCore,
			"INFO_TYPE_CORE_NUM":                  infoCoreCount,
			"INFO_TYPE_ID":                        infoID,
			"INFO_TYPE_CUBE_NUM":                  infoCubeCount,
			"RT_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE":   attributeMemory,
			"ACL_ERROR_RT_NO_DEVICE":              runtimeNoDevice,
			"RT_DEV_STATUS_EXCEPTION":             stateException,
			"RT_DEV_STATUS_COMMUNICATION_LOST":    stateUnreachable,
			"DEVS_INFO_TYPE_TOPOLOGY":             pairTopology,
			"TOPOLOGY_HCCS":                       pairHCCS,
			"TOPOLOGY_SIO":                        pairSIO,
			"TOPOLOGY_HCCS_SW":                    pairHCCSSwitch,
			"TOPOLOGY_PIX":                        pairPIX,
			"TOPOLOGY_PIB":                        pairPIB,
			"TOPOLOGY_PHB":                        pairPHB,
			"TOPOLOGY_SYS":                        pairSYS,
			"TOPOLOGY_UB":                         pairUB,
			"RT_DEV_ATTR_IS_VIRTUAL":              attributeVirtual,
			"RT_ATOMIC_OPERATION_INTEGER_ADD":     atomicAdd,
			"RT_ATOMIC_OPERATION_DMA_ADD":         atomicDMAAdd,
			"RT_ATOMIC_OPERATION_SIMD_SCALAR_ADD": atomicScalarAdd,
			"sizeof(rtAtomicOperation)":           4,
			"sizeof(rtDmsEventFilter)":            int64(reflect.TypeFor[eventFilter]().Size()),
			"sizeof(rtUuid_t)":                    16,
		},
		Functions: map[string]string{
			"rtGetDeviceCount":        "int32_t(int32_t *)",
			"rtGetDeviceIDs":          "int32_t(uint32_t *, uint32_t)",
			"rtGetDevicePhyIdByIndex": "int32_t(uint32_t, uint32_t *)",
			"rtGetSocVersion":         "int32_t(char *, uint32_t)",
			"rtGetDeviceInfo":         "int32_t(uint32_t, int32_t, int32_t, int64_t *)",
			"rtGetPairDevicesInfo":    "int32_t(uint32_t, uint32_t, int32_t, int64_t *)",
			"rtDeviceGetPCIBusId":     "int32_t(int32_t, char *, int32_t)",
			"rtDeviceCanAccessPeer":   "int32_t(int32_t *, uint32_t, uint32_t)",
			"rtGetFaultEvent":         "int32_t(int32_t, rtDmsEventFilter *, rtDmsFaultEvent *, uint32_t, uint32_t *)",

			"rtDeviceGetP2PAtomicCapabilities": "int32_t(uint32_t *, const rtAtomicOperation *, uint32_t, int32_t, int32_t)",

			"rtsDeviceGetInfo": "int32_t(uint32_t, rtDevAttr, int64_t *)",
		},
	})
}
