# As garbage.py. Its finalizer's time is not the collector's.
cpu_time() = ccall(:clock, Clong, ()) / 1e6

function spin(seconds)
    goal, sum = cpu_time() + seconds, 0.0
    while cpu_time() < goal
        for i in 1:20_000
            sum += sqrt(i)
        end
    end
    return sum
end

const finalizing = Ref(0.0)

@noinline function finalize_slowly(_)
    began = cpu_time()
    spin(0.005)
    finalizing[] += cpu_time() - began
end

@noinline drop_object() = (finalizer(finalize_slowly, Ref(0)); nothing)

function play(seconds)
    first, began = Base.gc_num(), cpu_time()
    collecting, longest, finalizing[] = 0.0, 0, 0.0
    while cpu_time() < began + seconds
        drop_object()
        spin(0.02)
        before, paused = cpu_time(), Base.gc_time_ns()
        GC.enable(true)
        GC.gc(false)
        GC.enable(false)
        collecting += cpu_time() - before
        longest = max(longest, Base.gc_time_ns() - paused)
        global kept = [Ref(i) for i in 1:200_000]
    end
    last = Base.gc_num()
    share = 100 * (collecting - finalizing[]) / (cpu_time() - began)
    return "$(last.pause - first.pause) $((last.total_time - first.total_time) / 1e9) " *
           "$(longest / 1e9) $share"
end

function main()
    seconds = parse(Float64, ARGS[1])
    play(0.05)
    println("ready")
    while !isempty(readline(keep=true))
        println(play(seconds))
    end
end

main()
