package mounts

import "testing"

func TestSourcesAsTheKernelShowsThem(t *testing.T) {
	const yes, perhaps, no = "yes", "perhaps", "no"
	for _, test := range [][5]string{
		{yes, "nfs", "NAS:/export//a/", "nfs4", "nas:/export/a"},
		{no, "nfs", "nas:/a", "nfs4", "nas:/b"},
		{no, "nfs", "[fd00::1]:/a", "nfs4", "[fd00::2]:/a"},
		{yes, "smb3", `\\nas\Share`, "cifs", "//nas/share"},
		{no, "cifs", "//nas/a", "cifs", "//nas/b"},
		{yes, "glusterfs", "node:volume", "fuse.glusterfs", "node:/volume"},
		{perhaps, "efs", "fs-1:/", "nfs4", "127.0.0.1:/"},
		{perhaps, "efs", "fs-1", "nfs4", "fs-1.efs.us-east-1.amazonaws.com:/"},
		{no, "efs", "fs-1:/", "nfs4", "fs-2.efs.us-east-1.amazonaws.com:/"},
		{no, "efs", "fs-1:/a", "nfs4", "127.0.0.1:/b"},
		{no, "efs", "fs-1:/", "ext4", "/dev/none"},
		{perhaps, "ceph", "mon1,mon2:/a", "ceph", "10.0.0.1:6789,10.0.0.2:6789:/a"},
		{perhaps, "fuse.s3fs", "bucket:/a", "fuse.s3fs", "s3fs"},
		{perhaps, "fuse", "s3fs#bucket", "fuse.s3fs", "s3fs"},
		{perhaps, "fuse", "sshfs#me@host:a", "fuse.sshfs", "me@host:a"},
		{no, "fuse.sshfs", "me@host:/a", "fuse.sshfs", "me@host:a"},
		{no, "fuse.s3fs", "bucket", "fuse.other", "other"},
	} {
		entry, mount := Entry{Type: test[1], Device: test[2]}, &Mount{Type: test[3], Source: test[4]}
		got := no
		if mount.Shows(entry) {
			got = yes
		} else if mount.MayShow(entry) {
			got = perhaps
		}
		if got != test[0] {
			t.Errorf("%q: got %s", test, got)
		}
	}
}
