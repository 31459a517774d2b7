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

project=$(cat /project)
mkdir /new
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
share project "/new$project"

cp -a /etc etc
mkdir -p etc/systemd/system etc/pam.d
cat >etc/passwd <<END
root:x:0:0::/root:/bin/sh
messagebus:x:100:100::/:/bin/false
user:x:1000:1000::/home/user:/bin/sh
END
printf '%s\n' root:x:0: tty:x:5: messagebus:x:100: user:x:1000: >etc/group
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
Environment=TMPDIR=/var/tmp HOME=/root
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
