# Draws docs/ratios.svg from the last `scripts/bench rivals` on each of apt's two libraries.
builds = "openmpi-apt mpich-apt"
libraries = "'Open MPI 4.1' 'MPICH 4.0'"
crates = "accelerated rsmpi ferrompi"
names = "'Ours, accelerated' rsmpi ferrompi"
colours = "#c0392b #2471a3 #229954"
calls = "Allreduce Broadcast Allgather"

set terminal svg size 960,380 font "sans,13" background "white" noenhanced
set output "docs/ratios.svg"
set datafile separator comma
set multiplot layout 1,3 margins 0.07, 0.97, 0.28, 0.9 spacing 0.05
set logscale xy 2
set xrange [4:2**25]
set yrange [0.7:12]
set ytics (1, 2, 4, 8)
set xtics ("8 B" 8, "1 KiB" 2**10, "64 KiB" 2**16, "16 MiB" 2**24)
set grid ytics
set ylabel "Times as fast as the C call"
set key at screen 0.52, 0.02 center bottom maxrows 2 samplen 3 width -7 font ",12"
do for [panel=1:3] {
  set title word(calls, panel)
  plot for [crate=1:3] for [build=1:2] \
    sprintf("< grep ^%s,%s, target/bench/%s/2-ranks/rivals.csv", word(crates, crate), word(calls, panel), word(builds, build)) \
    using 3:4 with linespoints linewidth 1.5 pointtype 7 pointsize 0.4 dashtype build linecolor rgb word(colours, crate) \
    title word(names, crate).", ".word(libraries, build)
  unset ylabel
  unset key
}
