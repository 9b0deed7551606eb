# shellcheck shell=bash disable=SC2034
# Serves /export over NFS 4 from memory, because a container may not open the host's files by handle.
# Over NFS 4.2, Debian 13's kernel reads only zeros from this server.

packages=(nfs-ganesha nfs-ganesha-mem)

set_up() {
  cat >"$1/etc/ganesha/ganesha.conf" <<END
NFS_CORE_PARAM { Protocols = 4; Enable_NLM = false; Enable_RQUOTA = false; }
NFSV4 { Graceless = true; Minor_Versions = 0, 1; }
MEM { Inode_Size = 4096; }
EXPORT {
  Export_Id = 1; Path = /export; Pseudo = /export; Protocols = 4;
  Access_Type = RW; Squash = No_Root_Squash; SecType = sys;
  FSAL { Name = MEM; }
}
END
}
