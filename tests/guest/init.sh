#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: builds a root in memory around the host's /usr, and hands over to systemd.
set -e
# There is no bash and no /proc yet, so tests/guard.sh cannot run here.
if [ $$ != 1 ] || [ "$0" != /init ]; then
    echo "Run this through tests/guest/boot.sh: it would replace this machine's root." >&2
    exit 1
fi
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done

share() {
    mkdir -p "$2"
    mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 "$1" "$2"
}

# share_copy TAG DIRECTORY: the guest's changes stay in its memory.
share_copy() {
    share "$1" "/host/$1"
    mkdir -p "/changes/$1/upper" "/changes/$1/work" "$2"
    mount -t overlay -o "lowerdir=/host/$1,upperdir=/changes/$1/upper,workdir=/changes/$1/work" "$1" "$2"
}

project=$(cat /project)
mkdir /new /changes
mount -t tmpfs changes /changes
mount -t tmpfs -o mode=755 root /new
cd /new
mkdir -p usr proc sys dev run tmp root home/user var/tmp var/log var/lib
chmod 1777 tmp var/tmp
chown 1000:1000 home/user
ln -s /run var/run
for name in bin sbin lib lib64; do ln -s "usr/$name" "$name"; done
share usr /host/usr
share kernel /host/kernel
mkdir -p /host/modules/lib/modules
mount -t overlay -o lowerdir=/host/modules:/host/usr usr usr
mount --bind /host/kernel/lib/modules usr/lib/modules
share_copy project "/new$project"

# The host's settings for programs and libraries stay. Its services, users and mounts do not.
share_copy etc etc
for name in systemd pam.d runcage fstab passwd group shadow gshadow subuid subgid machine-id hosts resolv.conf; do rm -rf "etc/$name"; done
mkdir -p etc/systemd/system etc/pam.d
cat >etc/passwd <<END
root:x:0:0::/root:/bin/sh
messagebus:x:100:100::/:/bin/false
user:x:1000:1000::/home/user:/bin/sh
nobody:x:65534:65534::/nonexistent:/bin/false
END
printf '%s\n' root:x:0: tty:x:5: messagebus:x:100: user:x:1000: nogroup:x:65534: >etc/group
echo user:100000:65536 | tee etc/subuid >etc/subgid
echo 0123456789abcdef0123456789abcdef >etc/machine-id
echo "127.0.0.1 localhost" >etc/hosts
printf '%s\n' 'account required pam_permit.so' 'session optional pam_systemd.so' >etc/pam.d/systemd-user

cat >run-tests <<END
cd $project && $(cat /command)
echo "# guest status \$?"
sleep 1
echo b >/proc/sysrq-trigger
END
cat >etc/systemd/system/test.service <<END
[Unit]
DefaultDependencies=no
Wants=dbus.socket dbus.service systemd-journald.service
After=dbus.service
[Service]
# Debian 12's jq compiles its library at every start, which under emulation would be most of a test's time.
Environment=PATH=$project/build/peers/jq/bin:/usr/sbin:/usr/bin:/sbin:/bin
Environment=TMPDIR=/var/tmp HOME=/root PATIENCE=120 SLOWDOWN=20
Delegate=yes
TasksMax=2000
OOMPolicy=continue
IgnoreSIGPIPE=no
StandardOutput=file:/dev/ttyS1
ExecStart=/bin/bash /run-tests
END
# Nothing here needs what a real machine's early boot does.
printf '[Unit]\n' >etc/systemd/system/sysinit.target
for unit in systemd-tmpfiles-setup.service systemd-udevd.service systemd-udev-trigger.service systemd-firstboot.service \
    systemd-sysusers.service systemd-hwdb-update.service systemd-journal-catalog-update.service ldconfig.service; do
    ln -s /dev/null "etc/systemd/system/$unit"
done
exec switch_root /new /usr/lib/systemd/systemd --unit=test.service
