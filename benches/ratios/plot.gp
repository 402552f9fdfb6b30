# Draws docs/ratios.svg from the last `scripts/bench ratios` on each of five builds.
builds = "openmpi-apt openmpi-5.0 mpich-apt mpich-5.0 intel-2021.17"
names = "'Open MPI 4.1' 'Open MPI 5' 'MPICH 4.0' 'MPICH 5' 'Intel 2021.17'"
cases = "allreduce allgatherv shared-and-read"
titles = "allreduce allgatherv 'allgatherv_shared and a read'"

set terminal svg size 960,340 font "sans,13" background "white" noenhanced
set output "docs/ratios.svg"
set datafile separator comma
set multiplot layout 1,3
set logscale xy 2
set yrange [0.4:8]
set ytics (0.5, 1, 2, 4, 8)
set xtics ("8 B" 8, "256 B" 256, "8 KiB" 8192, "1 MiB" 2**20, "206 MB" 206e6)
set grid ytics
set linetype 5 linecolor "#c0392b"
set ylabel "Times as fast as the plain call"
do for [panel=1:3] {
  set title word(titles, panel)
  if (panel == 2) { set key bottom maxrows 3 font ",10" samplen 1 width -3 } else { unset key }
  plot for [build=1:5] sprintf("< grep ^%s, target/bench/%s/2-ranks/ratios.csv", word(cases, panel), word(builds, build)) \
    using 2:4 with linespoints linewidth 1.5 pointsize 0.5 title word(names, build), 1 linecolor "black" notitle
  unset ylabel
}
