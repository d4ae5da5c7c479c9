# shellcheck shell=bash
# Tenants' disks and network cards: virtio functions, each behind a root port of its own.

readonly DEVICES_MAX=24 DEVICES_SUBNET=10.0.2 # QEMU's own; .2 is this computer, and .3 its DNS
devices=() # QEMU's options
device_count=0 has_devices=''
declare -A networks=() forwards=() addresses=() disk_sizes=()

# devices_plug TENANT/KEY DEVICE adds its name to $names. The firmware numbers buses in this order.
devices_plug() {
	[ -n "$MACHINE_IOMMU" ] || config_refuse "$1" "tenants have no disks or networks on $arch"
	[ -z "$image" ] || config_refuse "$1" "an image for a real machine takes devices, not ${1#*/}"
	[ $((++device_count)) -le "$DEVICES_MAX" ] ||
		config_refuse "$1" "too many disks and network cards: the limit is $DEVICES_MAX"
	devices+=(-device "pcie-root-port,id=port$device_count,chassis=$device_count,addr=$(printf %x $((device_count + 4))),io-reserve=0"
		-device "$2,bus=port$device_count,disable-legacy=on,iommu_platform=on,romfile=")
	names+=" $(printf %02x "$device_count"):00.0"
}

# A size is for a new disk, which root.sh makes.
devices_add_disk() {
	local tenant=$1 setting=$2 size=${config_values[$1/disk]:-1G} file=$out/$1.img

	if [[ ${size^^} =~ ^([1-9][0-9]{0,6})\ *([MG])(I?B)?$ ]]; then
		disk_sizes[$tenant]=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
	elif config_has "$tenant/root"; then
		config_refuse "$setting" "disk = $size: a Debian root needs a size, such as 512M or 2G"
	elif [[ $size =~ ^[0-9.]+\ *[A-Za-z]{0,3}$ && ! -e $scenario/$size ]]; then
		config_refuse "$setting" "disk = $size is neither a file nor a size such as 512M or 2G"
	else
		config_find_file "$setting"
	fi
	devices+=(-drive "if=none,id=disk$device_count,format=raw,file.driver=file,file.filename=${file//,/,,}")
	devices_plug "$setting" "virtio-blk-pci,num-queues=1,drive=disk$device_count"
}

devices_add_ports() {
	local tenant=$1 hub=$2 pairs pair

	read -ra pairs <<<"${config_values[$tenant/ports]//,/ }"
	for pair in "${pairs[@]}"; do
		[[ $pair =~ ^([1-9][0-9]{0,4}):([1-9][0-9]{0,4})$ && ${pair%:*} -lt 65536 && ${pair#*:} -lt 65536 ]] ||
			config_refuse "$tenant/ports" "ports: '$pair' is not HERE:THERE, such as 8080:80"
		forwards[$hub]+=",hostfwd=tcp:127.0.0.1:${pair%:*}-${addresses[$tenant]}:${pair#*:}"
	done
}

devices_add_card() {
	local tenant=$1 setting=$2 network=${config_values[$1/network]:-/$1} number=$((101 + ${#addresses[@]}))
	local hub=${networks[${network,,}]:-${#networks[@]}}

	networks[${network,,}]=$hub addresses[$tenant]=$DEVICES_SUBNET.$number
	devices_add_ports "$tenant" "$hub"
	devices+=(-netdev "hubport,id=card$number,hubid=$hub")
	devices_plug "$setting" "virtio-net-pci,netdev=card$number,mac=52:54:00:00:00:$(printf %x $number)"
}

devices_add_tenant() {
	local tenant=$1 names='' key last=''

	[[ ${config_values[$tenant/root],,} =~ ^(debian)?$ ]] ||
		config_refuse "$tenant/root" "root = ${config_values[$tenant/root]}: use debian, or leave it out"
	for key in disk root; do
		! config_has "$tenant/$key" || { devices_add_disk "$tenant" "$tenant/$key" && break; }
	done
	for key in network ports; do
		! config_has "$tenant/$key" || { devices_add_card "$tenant" "$tenant/$key" && break; }
	done
	for key in packages disk root network ports; do
		config_replace "$tenant/$key"
		! config_has "$tenant/$key" || last=$tenant/$key
	done
	if config_has "$tenant/devices"; then
		[ -z "$names" ] || config_refuse "$last" "give devices, or a disk and a network, but not both"
		has_devices=yes
	elif [ -n "$names" ]; then
		config_replace "$last" "devices =$names"
		has_devices=yes
	fi
}

# Without --online, QEMU's end of a network passes on only the forwarded ports.
devices_add_gateways() {
	local hub restrict=on

	[ -z "$online" ] || restrict=off
	for hub in "${networks[@]}"; do
		devices+=(-netdev "user,id=gateway$hub,ipv6=off,restrict=$restrict${forwards[$hub]-}"
			-netdev "hubport,id=uplink$hub,hubid=$hub,netdev=gateway$hub")
	done
}

devices_describe_network() {
	local tenant=$1 etc=$2 other

	echo "127.0.0.1 localhost" >"$etc/hosts"
	[[ -v addresses[$tenant] ]] || return 0
	for other in "${!addresses[@]}"; do echo "${addresses[$other]} $other"; done | sort >>"$etc/hosts"
	echo "${addresses[$tenant]}/24 $DEVICES_SUBNET.2" >"$etc/pmuv/address"
	[ -z "$online" ] || echo "nameserver $DEVICES_SUBNET.3" >"$etc/resolv.conf"
}
