# A server is restored on a new machine, and a host that it has never seen joins.
tar -C / -xzf "$1/server.tar.gz"
cd /srv
server server restore fleet.snapshot
serve --secret-key throwaway.key
server store accept

says '^web1 +offline .* role=web +roll' server hosts
says '^web2 .*cordoned' server hosts
says '^hello$' server kv get motd
says '^from web1$' server kv get greeting
says '^web .* web1' server groups
says '^shop .*successful' server deployment list
says '^1 +deploy +successful' server deployment history shop
says '^2 +deploy +successful' server deployment history shop
says 'release' server deployment diff shop 1 2

tend agent --host-name web3 --join "$(server cert token --label role=web)" >&2 &
tend agent wait
says '^release 2 with throwaway-password$' cat shop/config
seq 20000 | cmp - shop/numbers
server deployment rollback shop 1 >&2 || [ $? = 3 ] # it passes over the hosts that are offline
says '^release 1 with throwaway-password$' cat shop/config

# A new coordinator goes on from the journal in the store.
server cert issue --role coordinator successor
mkdir shared
echo managed >shared/file
successor() { tend "$@" programs/fleet --state-dir successor --cluster successor.bundle; }
says ' 0 failed' successor apply
[ ! -e shared/migrations ] || fail "what was done once has been done again"
says "^$(cat token)\$" tend output programs/fleet token --raw --show-sensitive --state-dir successor
says ' 0 failed' successor revert
says '^shared original$' cat shared/file
