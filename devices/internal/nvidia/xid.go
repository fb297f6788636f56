package nvidia

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/text"
)

// The verdicts here follow the immediate actions of NVIDIA's Xid catalog, as of October 2025.

const (
	xidFallenOff      = 79
	xidFirstNVLink5   = 144
	xidNetIR          = 149
	xidLastNVLink5    = 150
	xidRecoveryAction = 154
	// xidLastWithAction ends the Xids for which the catalog has an action.
	// A driver that prints a later one also tells by Xid 154 whether the GPU needs recovery.
	xidLastWithAction = 161
)

var xidProblems = map[int]problem{
	46:  {"the GPU stopped processing", devices.Reset},
	48:  {"an uncorrectable memory error", devices.Reset},
	54:  {"auxiliary power is not connected", devices.Repair},
	62:  {"a microcontroller halted", devices.Reset},
	64:  {"faulty memory could not be remapped", devices.Reset},
	74:  {"an NVLink error", devices.Reset},
	79:  {"the GPU fell off the bus", devices.Reboot},
	95:  {"an uncontained memory error", devices.Reset},
	109: {"a context switch timed out", devices.Reset},
	110: {"a security fault", devices.Reset},
	119: {"the GSP firmware did not answer", devices.Reset},
	120: {"an error in the GSP firmware", devices.Reset},
	136: {"a link failed to train", devices.Reset},
	140: {"an unrecovered memory error", devices.Reset},
	143: {"the GPU failed to initialize", devices.Reset},
	151: {"key rotation failed", devices.Reboot},
	155: {"an NVLink error that software raised", devices.Reset},
	156: {"a part of the GPU was retired", devices.Reset},
	158: {"a fatal timeout", devices.Reset},
	159: {"an error on the link to the CPU", devices.Reset},
}

// harmlessXids cost at most the program that was running. 45 only follows a killed program or another Xid,
// and 78 is a vGPU that did not start.
var harmlessXids = []int{
	8, 11, 13, 14, 25, 31, 32, 37, 38, 39, 40, 41, 43, 44, 45, 60, 63, 66, 67, 68, 69, 70, 71, 72, 75, 76, 77, 78,
	80, 82, 83, 84, 85, 86, 88, 89, 92, 93, 94, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108,
	121, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 137, 139, 141, 152, 153, 157, 160, 161,
}

// A line may hold the name of a process, which its user chooses. So each pattern is tied to an end of the line.
var (
	xidLine = lazyPattern(`^NVRM: Xid \((?:PCI:)?([[:xdigit:]:]+)(?: GPU-I:0*(\d+))?[^)]*\): (\d{1,4}),`)
	// The second form is one record of three lines.
	fallenOffLine = lazyPattern(`^NVRM: (?:GPU (?:at )?([[:xdigit:]:.]+?):? (?:GPU )?has |The NVIDIA GPU ([[:xdigit:]:.]+).*)fallen off the bus`)
	newAction     = lazyPattern(` to 0x([[:xdigit:]]{1,8}) \([^()]*\)$`)
	linkError     = lazyPattern(` (Fatal|Nonfatal) +XC\d +i\d+ +Link +-?\d+ +\(0x([[:xdigit:]]{8})[[:xdigit:]x ]*\)$`)
)

// lazyPattern spares the many runs that meet no such line the time to compile it.
func lazyPattern(pattern string) func(string) []string {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(line string) []string { return compiled().FindStringSubmatch(line) }
}

// ReadMessage keeps none of the driver's text, which may name processes: every user can read the faults.
func (b *backend) ReadMessage(message string) (host.Report, bool) {
	if !strings.HasPrefix(message, "NVRM: ") {
		return host.Report{}, false
	}
	var report host.Report
	var address string
	if match := xidLine(message); match != nil {
		address = match[1] + ".0" // the driver leaves out the function
		report.Code, _ = strconv.Atoi(match[3])
		if gpuInstance := match[2]; gpuInstance != "" {
			report.Partitions = gpuInstance + "/"
		}
	} else if match := fallenOffLine(message); match != nil {
		address = match[1] + match[2]
		report.Code = xidFallenOff
	}
	var isAddress bool
	if report.Address, isAddress = text.ParsePCIAddress(address); !isAddress {
		return host.Report{}, false
	}
	p, isFault := judgeXid(report.Code, strings.TrimSpace(message))
	report.Message = fmt.Sprintf("Xid %d: %s", report.Code, p.what)
	report.Remedy = p.remedy
	report.Ended = !isFault && report.Code == xidRecoveryAction
	return report, isFault || report.Ended
}

func judgeXid(xid int, message string) (_ problem, isFault bool) {
	if known, found := xidProblems[xid]; found {
		return known, true
	}
	if xid >= xidFirstNVLink5 && xid <= xidLastNVLink5 {
		return problem{"a fatal NVLink error", devices.Reset}, needsLinkReset(xid, message)
	}
	if match := newAction(message); xid == xidRecoveryAction && match != nil {
		action, _ := strconv.ParseUint(match[1], 16, 32)
		return recoveryAction(action), action != 0
	}
	return problem{what: "an error for NVIDIA's support"}, xid <= xidLastWithAction && !slices.Contains(harmlessXids, xid)
}

// needsLinkReset goes by the severity that the driver prints, which but for two causes of a link going down
// decides as the catalog's table of NVLink 5 errors does. For the rest that table says to wait for an Xid 154.
func needsLinkReset(xid int, message string) bool {
	match := linkError(message)
	if match == nil {
		return !strings.Contains(message, " Nonfatal ")
	}
	info, _ := strconv.ParseUint(match[2], 16, 32)
	cause := info >> 20 & 0x3f
	return match[1] == "Fatal" && (xid != xidNetIR || cause != 0x26 && cause != 0x28)
}
