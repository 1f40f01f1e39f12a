//go:build loop

package mount

import (
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/internal/hosttest"
)

// No namespace covers loop devices, so this borrows the machine's until its mounts end.
func TestMountOfAnImage(t *testing.T) {
	hosttest.InSandbox(t, kinds, func(m hosttest.Machine) {
		m.Shell(`mknod /dev/loop-control c 10 237; for i in $(seq 0 63); do mknod /dev/loop$i b 7 $i; done
			cd /run; mkdir other; for name in mine other; do truncate -s 4M $name.img; mkfs.ext4 -q $name.img; done`)
		for _, options := range []string{`"loop"`, `"loop", "ro"`, `"noexec"`} {
			program := mountOf(`device = "/run/mine.img"`, `type = "ext4"`, "options = ["+options+"]")
			m.Do(agent.Apply, program, "1 changes, 0 failures")
			m.Do(agent.Apply, program, "0 changes, 0 failures")
		}
		m.Shell("touch /run/point/mine")
		m.Do(agent.Revert, mountOf(`device = "/run/mine.img"`), "1 changes, 0 failures")

		m.Shell("mkdir /run/point; mount /run/mine.img /run/point")
		m.Do(agent.Apply, mountOf(`state = "absent"`), "1 changes, 0 failures")
		m.Shell("mount /run/other.img /run/other") // on the device that has come free
		m.Do(agent.Revert, mountOf(`state = "absent"`), "1 changes, 0 failures")
		m.Shell("test -f /run/point/mine")
	})
}
