// The exported declarations of commit 73276d2, without their bodies. scripts/check-api compares today's with them.
// This module is never rewritten.
module github.com/davit-project/davit

go 1.26.0

require tags.cncf.io/container-device-interface/specs-go v1.1.1
