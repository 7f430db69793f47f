// Runs before MLflow's own scripts. `views` has each sweep's saved views, by experiment id and key.
// MLflow discards a linked view on reload, so this script stores it as the browser's own page state.
const VIEW_PARAMETER = "viewStateShareKey";
const STATE_KEY_PREFIX = "MLflowLocalStorage-1.1-ExperimentPage-";
const getRoute = () => new URL(location.hash.slice(1), location.origin);
const isCurveFilter = (filter) => /`\s*=\s*'curve'/.test(filter ?? "");

// MLflow stores one page state for each experiment. Give the curves a second, which leaves the table's intact.
for (const methodName of ["getItem", "setItem"]) {
    const originalMethod = Storage.prototype[methodName];
    Storage.prototype[methodName] = function (key, ...values) {
        const isCurveState =
            String(key).startsWith(STATE_KEY_PREFIX) && isCurveFilter(getRoute().searchParams.get("searchFilter"));
        return originalMethod.call(this, isCurveState ? `${key}-curves` : key, ...values);
    };
}

// The Views menu cannot switch between the table and the charts. Reload, so that the code below does.
const originalPushState = history.pushState;
history.pushState = function (...parameters) {
    originalPushState.apply(this, parameters);
    if (getRoute().searchParams.get(VIEW_PARAMETER)?.startsWith("noisesweep-")) location.reload();
};

const route = getRoute();
const experimentId = route.pathname.match(/^\/experiments\/([^/]+)/)?.[1];
const view = views[experimentId]?.[route.searchParams.get(VIEW_PARAMETER)];
const stateJson = view && JSON.parse(view).state;
const isUncompressed = stateJson?.startsWith("{"); // MLflow may compress a view that the user has saved again.
if (isUncompressed) {
    const state = JSON.parse(stateJson);
    route.searchParams.delete(VIEW_PARAMETER);
    route.searchParams.set("compareRunsMode", isCurveFilter(state.searchFilter) ? "CHART" : "TABLE");
    for (const name of ["searchFilter", "orderByKey", "orderByAsc"]) route.searchParams.set(name, state[name]);
}
// This also removes the token from the address bar.
history.replaceState(null, "", `${location.pathname}#${route.pathname}${route.search}`);
if (isUncompressed) localStorage.setItem(`${STATE_KEY_PREFIX}["${experimentId}"]-ReactComponentState`, stateJson);

localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true"); // Keeps the Assistant closed.
