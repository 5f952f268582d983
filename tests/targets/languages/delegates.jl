# Spends its time in Base and the collector, from one line of a task.
function add_up(numbers)
    for round in 1:typemax(Int)
        global sorted = sort(numbers)  # HOT
        round == 1 && (println("ready"); flush(stdout))
    end
end

wait(@async add_up(rand(100_000)))
