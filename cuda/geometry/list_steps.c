#include "cuda/geometry/list_steps.h"

#include "ops/run.h"

void bsvd_list_steps(const geometry_plan *plan, step_listener listener) {
    static const geometry_task any_task;
    static lane unread_slot;
    geometry_state st =
        geometry_state_of(team_of_one(), plan, &any_task, &unread_slot, plan->form.m);
    st.mode = LIST_STEPS;
    st.listener = listener;
    run_steps(&st, ALL_KINDS, plan->form.backward);
}
