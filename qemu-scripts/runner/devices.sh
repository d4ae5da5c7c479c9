# shellcheck shell=bash
# Tenants' disks and network cards: virtio functions, each behind a root port of its own.

readonly DEVICES_MAX=24
devices=() # QEMU's options
device_count=0
declare -A networks=() cards=() addresses=() disk_sizes=() has_devices=()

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

# devices_add_card TENANT/KEY NETDEV ADDRESS
devices_add_card() {
	devices+=(-netdev "$2,id=card$device_count")
	devices_plug "$1" "virtio-net-pci,netdev=card$device_count,mac=52:54:00:00:00:$(printf %02x "$device_count")"
	cards[${1%/*}]+=$3$'\n'
}

devices_join_network() {
	local tenant=$1 network=${config_values[$1/network],,} address=10.0.1.$((1 + ${#addresses[@]}))

	networks[$network]=${networks[$network]:-${#networks[@]}} addresses[$tenant]=$address
	devices_add_card "$tenant/network" "hubport,hubid=${networks[$network]}" "$address/24"
}

# A card of its own, as QEMU's gateway would answer whatever it overheard on a network.
devices_add_gateway() {
	local tenant=$1 setting=$2 gateway=user,ipv6=off,restrict=on pairs pair

	[ -z "$online" ] || gateway=user,ipv6=off
	read -ra pairs <<<"${config_values[$tenant/ports]//,/ }"
	for pair in "${pairs[@]}"; do
		[[ $pair =~ ^[1-9][0-9]{0,4}:[1-9][0-9]{0,4}$ && ${pair%:*} -lt 65536 && ${pair#*:} -lt 65536 ]] ||
			config_refuse "$setting" "ports: '$pair' is not HERE:THERE, such as 8080:80"
		gateway+=",hostfwd=tcp:127.0.0.1:${pair%:*}-10.0.2.15:${pair#*:}"
	done
	devices_add_card "$setting" "$gateway" "10.0.2.15/24 10.0.2.2"
}

devices_add_tenant() {
	local tenant=$1 names='' key last=''

	[[ ${config_values[$tenant/root],,} =~ ^(debian)?$ ]] ||
		config_refuse "$tenant/root" "root = ${config_values[$tenant/root]}: use debian, or leave it out"
	for key in disk root; do
		! config_has "$tenant/$key" || { devices_add_disk "$tenant" "$tenant/$key" && break; }
	done
	! config_has "$tenant/network" || devices_join_network "$tenant"
	for key in ports ${online:+network}; do
		! config_has "$tenant/$key" || { devices_add_gateway "$tenant" "$tenant/$key" && break; }
	done
	for key in packages disk root network ports; do
		config_replace "$tenant/$key"
		! config_has "$tenant/$key" || last=$tenant/$key
	done
	if config_has "$tenant/devices"; then
		[ -z "$names" ] || config_refuse "$last" "give devices, or a disk and a network, but not both"
		has_devices[$tenant]=yes
	elif [ -n "$names" ]; then
		config_replace "$last" "devices =$names"
		has_devices[$tenant]=yes
	fi
}

devices_describe_network() {
	local tenant=$1 etc=$2 other

	echo "127.0.0.1 localhost" >"$etc/hosts"
	[[ -v cards[$tenant] ]] || return 0
	for other in "${!addresses[@]}"; do echo "${addresses[$other]} $other"; done | sort >>"$etc/hosts"
	printf %s "${cards[$tenant]}" >"$etc/pmuv/cards"
	[ -z "$online" ] || echo "nameserver 10.0.2.3" >"$etc/resolv.conf"
}
