# Shared by the fakes. A test makes one misbehave with a script in faults/, named after it.
root=${0%/usr/*bin/*}
cpufreq=$root/sys/devices/system/cpu/cpufreq
read -r _ _ uid _ <"$root/proc/self/status"
[ -z "$AS_ROOT" ] || uid=0
[ ! -e "$root/faults/${0##*/}" ] || . "$root/faults/${0##*/}"
